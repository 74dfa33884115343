import type { AsyncResource } from 'node:async_hooks';
import type { Outcome } from './outcome.js';

/** What a part of a call is waiting for: a queue, a backoff, the policies inside it, or the work. */
export interface Cancellable {
  cancel(outcome: Outcome, isForced: boolean): void;
}

/** Not an object literal: V8 may come to make those in its old space, where each would keep a finished call alive. */
export class OnCancel implements Cancellable {
  constructor(readonly cancel: Cancellable['cancel']) {}
}

/**
 * The one way to end a part of a call early: it travels inward, to whatever that part has as `awaited`. What is
 * cancelled stays so. A policy that must go on after its inner part has ended, such as retry, passes a `fork` inward.
 */
export class Cancellation implements Cancellable {
  /** What the part ends with. `undefined` while it has not been cancelled. */
  outcome: Outcome | undefined = undefined;
  /** Without force, work that cannot be stopped or must not be is left to finish. */
  isForced = false;
  awaited: Cancellable | undefined = undefined;

  /** `caller` is the async context to return to. */
  constructor(private readonly caller: AsyncResource) {}

  cancel(outcome: Outcome, isForced = true): void {
    if (this.isForced) return;
    this.outcome = outcome;
    this.isForced = isForced;
    const { awaited } = this;
    if (awaited !== undefined) this.caller.runInAsyncScope(awaited.cancel, awaited, outcome, isForced);
  }

  /** It is cancelled with this one, and can be cancelled without it. */
  fork(): Cancellation {
    const fork = new Cancellation(this.caller);
    this.awaited = fork;
    return fork;
  }
}
