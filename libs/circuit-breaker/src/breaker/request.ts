import type { FallbackPolicy } from '../policies/fallback.js';
import type { Attempt } from './attempt.js';
import type { Site } from './site.js';

/** What a caller asks for. An Observable makes one call of it for each subscription. */
export interface Request {
  readonly site: Site;
  /** `this` for the work and for the user's callbacks. */
  readonly self: unknown;
  readonly args: readonly unknown[];
  readonly key: string | undefined;
  /** The caller's own signal. */
  readonly signal: AbortSignal | undefined;
  readonly fallback: FallbackPolicy | undefined;
  /** Runs the user's code for one attempt. */
  readonly invoke: (request: Request, attempt: Attempt) => unknown;
}
