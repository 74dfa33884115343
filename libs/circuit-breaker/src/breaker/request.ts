import type { FallbackPolicy } from '../policies/fallback.js';
import type { Attempt } from './attempt.js';
import type { Site } from './site.js';

/** Runs the user's code for one attempt. */
export type Invoke = (request: Request, attempt: Attempt) => unknown;

export const NO_ARGS: readonly unknown[] = [];

/**
 * What a caller asks for. An Observable makes one call of it for each subscription.
 * A class, because V8 allocates a literal in its old space once many are in flight, which doubles a call's cost.
 */
export class Request {
  constructor(
    readonly site: Site,
    readonly invoke: Invoke,
    readonly key: string | undefined,
    /** The caller's own signal. */
    readonly signal: AbortSignal | undefined,
    readonly fallback: FallbackPolicy | undefined,
    /** `this` for the work and for the user's callbacks. */
    readonly self: unknown,
    readonly args: readonly unknown[],
  ) {}

  with(invoke: Invoke, fallback: FallbackPolicy | undefined): Request {
    return new Request(this.site, invoke, this.key, this.signal, fallback, this.self, this.args);
  }
}
