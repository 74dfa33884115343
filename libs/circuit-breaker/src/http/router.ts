import { CallConfig } from '../breaker/call-config.js';
import { toKey } from '../config/key.js';
import { Problems } from '../config/problems.js';
import { show } from '../errors/wording.js';
import type { Catalog } from '../registry/catalog.js';
import { HostTable, type PathEntry } from './host-table.js';
import type { Destination, Route } from './http-call.js';
import { optionsSchema, OTHER_HOSTS, OWNER, type HttpOptions } from './options.js';
import { parseHttpUrl, type OutboundRequest } from './outbound-request.js';

const PLAIN_ORIGIN = /^https?:\/\/[\w.:-]+(?=[/?#]|$)/;
const MOST_KEPT_ORIGINS = 1000;

/** Where the requests to one origin go. A path that has no breaker has no destination. */
interface Site {
  readonly origin: string;
  /** The best match comes first, and the last one matches every path. */
  readonly paths: readonly PathEntry<Destination | undefined>[];
}

/** Finds the breaker of a request's host and path. */
export class Router {
  readonly options: HttpOptions;
  private readonly sites = new Map<string, Site>();
  private readonly named: HostTable<Route | false>;
  private readonly other: Route;
  private latest: Site | undefined = undefined;

  /** Throws every mistake in the options. */
  constructor(catalog: Catalog, options: unknown) {
    const problems = new Problems();
    this.options = problems.parse(optionsSchema, options, OWNER) ?? {};
    const { hosts = {}, deadlineHeader } = this.options;
    const use = (name: string, user: string): void => {
      const found = new Problems();
      catalog.use(name, { user, hasKey: name === OTHER_HOSTS }, found);
      problems.found.push(...found.found);
    };
    use(OTHER_HOSTS, OWNER);
    for (const [host, name] of Object.entries(hosts)) if (name) use(name, `${OWNER}, for ${show(host)}`);
    problems.throwIfAny();

    const route = (name: string, header?: string): Route => {
      const core = catalog.core(name);
      core.tracksInnerCalls = true;
      return { config: new CallConfig(core), deadlineHeader: header };
    };
    this.named = new HostTable(
      Object.entries(hosts).map(([host, name]) => [host, name !== false && route(name, deadlineHeader)]),
    );
    this.other = route(OTHER_HOSTS);
    this.other.config.core.keysAreHosts = true;
  }

  /** `undefined` for a request that `hosts` leaves alone, and for what is no HTTP address. */
  find(request: Pick<OutboundRequest<unknown>, 'address' | 'path'>): Destination | undefined {
    const { address } = request;
    // Most requests go where the one before went, and comparing the text spares them the pattern and the map.
    if (this.latest === undefined || !isUnder(address, this.latest.origin)) this.latest = this.lookUp(address);
    if (this.latest === undefined) return undefined;
    const { origin, paths } = this.latest;
    if (paths[0]!.prefix === '') return paths[0]!.value;
    // The client resolves `..` and encodes the path before it sends it.
    const path = parseHttpUrl(origin + request.path)?.pathname ?? '';
    return paths.find(({ prefix }) => isUnder(path, prefix))!.value;
  }

  /** A request to a Unix socket goes there whatever its URL says. */
  findSocket(path: string): Destination {
    return { route: this.other, key: toKey(path, OWNER), origin: path };
  }

  private lookUp(address: string): Site | undefined {
    // Parsing the URL would be the dearest step of a request, so it is done once for each plainly written origin.
    const origin = PLAIN_ORIGIN.exec(address)?.[0];
    const known = origin === undefined ? undefined : this.sites.get(origin);
    if (known !== undefined) return known;
    const url = parseHttpUrl(origin ?? address);
    if (url === undefined) return undefined;
    const paths = [...this.named.get(url), { prefix: '', value: this.other }].map(({ prefix, value: route }) => {
      if (route === false) return { prefix, value: undefined };
      const key = route.config.core === this.other.config.core ? toKey(url.host, OWNER) : undefined;
      return { prefix, value: { route, key, origin: url.origin } };
    });
    const site = { origin: url.origin, paths };
    if (this.sites.size >= MOST_KEPT_ORIGINS) this.sites.clear();
    // The URL's own text is stored, because a slice of the address would keep all of it in memory.
    if (origin === url.origin) this.sites.set(url.origin, site);
    return site;
  }
}

/** Whether the text begins with these whole segments. */
function isUnder(text: string, prefix: string): boolean {
  return text.startsWith(prefix) && (text.length === prefix.length || text[prefix.length] === '/');
}
