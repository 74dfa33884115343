import { CallConfig } from '../breaker/call-config.js';
import { toKey } from '../config/key.js';
import { Problems } from '../config/problems.js';
import { show } from '../errors/wording.js';
import type { Catalog } from '../registry/catalog.js';
import { HostTable } from './host-table.js';
import type { Destination, Route } from './http-call.js';
import { optionsSchema, OTHER_HOSTS, OWNER } from './options.js';
import { parseHttpUrl } from './outbound-request.js';

const PLAIN_ORIGIN = /^https?:\/\/[\w.:-]+(?=[/?#]|$)/;
const MOST_KEPT_ORIGINS = 1000;

/** Finds the breaker of a request's host. */
export class Router {
  private readonly destinations = new Map<string, Destination>();
  private readonly named: HostTable<Route>;
  private readonly other: Route;
  private latest: Destination | undefined = undefined;

  /** Throws every mistake in the options. */
  constructor(catalog: Catalog, options: unknown) {
    const problems = new Problems();
    const { hosts = {}, deadlineHeader } = problems.parse(optionsSchema, options, OWNER) ?? {};
    const use = (name: string, user: string): void => {
      const found = new Problems();
      catalog.use(name, { user, hasKey: name === OTHER_HOSTS }, found);
      problems.found.push(...found.found);
    };
    use(OTHER_HOSTS, OWNER);
    for (const [host, name] of Object.entries(hosts)) use(name, `${OWNER}, for ${show(host)}`);
    problems.throwIfAny();

    const route = (name: string, header?: string): Route => {
      const core = catalog.core(name);
      core.tracksInnerCalls = true;
      return { config: new CallConfig(core), deadlineHeader: header };
    };
    this.named = new HostTable(Object.entries(hosts).map(([host, name]) => [host, route(name, deadlineHeader)]));
    this.other = route(OTHER_HOSTS);
  }

  /** `undefined` for what is no HTTP address. */
  find(address: string): Destination | undefined {
    // Most requests go where the one before went, and comparing the text spares them the pattern and the map.
    if (this.latest !== undefined && hasOrigin(address, this.latest.origin)) return this.latest;
    return (this.latest = this.lookUp(address));
  }

  /** A request to a Unix socket goes there whatever its URL says. */
  findSocket(path: string): Destination {
    return { route: this.other, key: toKey(path, OWNER), origin: path };
  }

  private lookUp(address: string): Destination | undefined {
    // Parsing the URL would be the dearest step of a request, so it is done once for each plainly written origin.
    const origin = PLAIN_ORIGIN.exec(address)?.[0];
    const known = origin === undefined ? undefined : this.destinations.get(origin);
    if (known !== undefined) return known;
    const url = parseHttpUrl(origin ?? address);
    if (url === undefined) return undefined;
    const route = this.named.get(url) ?? this.other;
    const key = route.config.core === this.other.config.core ? toKey(url.host, OWNER) : undefined;
    const destination = { route, key, origin: url.origin };
    if (this.destinations.size >= MOST_KEPT_ORIGINS) this.destinations.clear();
    // The URL's own text is stored, because a slice of the address would keep all of it in memory.
    if (origin === url.origin) this.destinations.set(url.origin, destination);
    return destination;
  }
}

function hasOrigin(address: string, origin: string): boolean {
  return address.startsWith(origin) && (address.length === origin.length || address[origin.length] === '/');
}
