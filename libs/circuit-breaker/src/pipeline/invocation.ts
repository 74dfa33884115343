import type { FallbackPolicy } from '../fallback/fallback.js';
import type { Attempt } from './attempt.js';
import type { CallConfig } from '../breaker/call-config.js';

/** Runs the user's code for one attempt. */
export type Invoke = (request: Invocation, attempt: Attempt) => unknown;

export const NO_ARGS: readonly unknown[] = [];

/**
 * What a caller asks for. An Observable makes one call of it for each subscription.
 * A class, because V8 allocates a literal in its old space once many are in flight, which doubles a call's cost.
 */
export class Invocation {
  constructor(
    readonly config: CallConfig,
    readonly invoke: Invoke,
    readonly key: string | undefined,
    /** The caller's own signal. */
    readonly signal: AbortSignal | undefined,
    readonly fallback: FallbackPolicy | undefined,
    /** `this` for the work and for the user's callbacks. */
    readonly self: unknown,
    readonly args: readonly unknown[],
  ) {}

  with(invoke: Invoke, fallback: FallbackPolicy | undefined): Invocation {
    return new Invocation(this.config, invoke, this.key, this.signal, fallback, this.self, this.args);
  }
}
