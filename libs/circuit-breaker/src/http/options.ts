import { z } from 'zod';
import { group } from '../config/schema.js';
import { flag } from '../config/values.js';
import { interceptorSchema } from '../nest/interceptor-options.js';
import { isHostPattern } from './host-table.js';

/** What `CircuitBreakerHttpModule.forRoot()` takes. */
export interface HttpOptions {
  /**
   * Names the breaker for a host, such as `'api.example.com'`, `'localhost:8080'` or `'*.example.com'`, or for the paths
   * under a prefix, such as `'api.example.com/exports'`. With `false`, those requests have no breaker.
   * Default: none, so every host has its own circuit, as a key of the breaker `http`.
   */
  hosts?: Readonly<Record<string, string | false>>;
  /** The header that tells the hosts in `hosts` how many milliseconds are left of a deadline. Default: none is sent. */
  deadlineHeader?: string;
  /** Makes `globalThis.fetch` the protected one until the app closes. Default: false. */
  globalFetch?: boolean;
  /** Logs once each host that is called with no breaker around the request, and from where. Default: false. */
  reportUnprotected?: boolean;
}

/** How messages name the module. */
export const OWNER = 'CircuitBreakerHttpModule';

/** The breaker of the hosts that `hosts` does not name. */
export const OTHER_HOSTS = 'http';

const BREAKER = "expected a breaker's name, or false for no breaker";
const HOSTS =
  "expected hosts with no scheme or query, such as 'api.example.com', 'localhost:8080', '*.example.com' or 'api.example.com/exports', each with a breaker's name";

/** @internal */
export const optionsSchema: z.ZodType<HttpOptions> = group({
  hosts: z.record(
    z.string().refine(isHostPattern),
    z.union([z.string().min(1, BREAKER), z.literal(false)], BREAKER),
    HOSTS,
  ),
  deadlineHeader: interceptorSchema.shape.deadlineHeader,
  globalFetch: flag,
  reportUnprotected: flag,
});
