import { CallConfig } from '../breaker/call-config.js';
import { toKey } from '../config/key.js';
import { Problems } from '../config/problems.js';
import { show } from '../errors/wording.js';
import type { Catalog } from '../registry/catalog.js';
import { HostTable } from './host-table.js';
import { HttpCall, type Route } from './http-call.js';
import { optionsSchema, OTHER_HOSTS, OWNER } from './options.js';
import type { OutboundRequest } from './outbound-request.js';
import { RedirectWatch } from './redirect-watch.js';

/** Gives each request to the breaker of its host. */
export class Router {
  private readonly redirects = new RedirectWatch();
  private readonly named: HostTable<Route>;
  private readonly other: Route;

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
      return { config: new CallConfig(core), deadlineHeader: header, redirects: this.redirects };
    };
    this.named = new HostTable(Object.entries(hosts).map(([host, name]) => [host, route(name, deadlineHeader)]));
    this.other = route(OTHER_HOSTS);
  }

  send<Answer>(request: OutboundRequest<Answer>): Promise<Answer> {
    const { url, socketPath } = request;
    const route = (socketPath === undefined ? this.named.get(url) : undefined) ?? this.other;
    const isKeyed = route.config.core === this.other.config.core;
    return new HttpCall(route, request).start(isKeyed ? toKey(socketPath ?? url.host, OWNER) : undefined);
  }

  close(): void {
    this.redirects.close();
  }
}
