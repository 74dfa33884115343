import { z } from 'zod';
import { group } from '../config/schema.js';
import { interceptorSchema } from '../nest/interceptor-options.js';
import { isHostPattern } from './host-table.js';

/** What `CircuitBreakerHttpModule.forRoot()` takes. */
export interface HttpOptions {
  /**
   * Names the breaker for a host, such as `'api.example.com'`, `'localhost:8080'` or `'*.example.com'`.
   * Default: none, so every host has its own circuit, as a key of the breaker `http`.
   */
  hosts?: Readonly<Record<string, string>>;
  /** The header that tells the hosts in `hosts` how many milliseconds are left of a deadline. Default: none is sent. */
  deadlineHeader?: string;
}

/** How messages name the module. */
export const OWNER = 'CircuitBreakerHttpModule';

/** The breaker of the hosts that `hosts` does not name. */
export const OTHER_HOSTS = 'http';

const BREAKER = "expected a breaker's name";
const HOSTS =
  "expected hosts with no scheme or path, such as 'api.example.com', 'localhost:8080' or '*.example.com', each with a breaker's name";

/** @internal */
export const optionsSchema: z.ZodType<HttpOptions> = group({
  hosts: z.record(z.string().refine(isHostPattern), z.string(BREAKER).min(1, BREAKER), HOSTS),
  deadlineHeader: interceptorSchema.shape.deadlineHeader,
});
