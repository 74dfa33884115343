import { discard } from '../classify/unread-body.js';
import { classifyThrown, classifyValue } from '../pipeline/classify.js';
import type { Run } from '../pipeline/call.js';
import type { Cancellable } from '../pipeline/cancellation.js';
import { Future } from '../pipeline/future.js';
import { Outcome } from '../pipeline/outcome.js';

/** One wait for the work's promise. A cancellation ends the wait, but the promise settles when it will. */
export class PromiseAttempt implements Cancellable {
  readonly result = new Future<Outcome>();
  private lateEnd: Future<Outcome | undefined> | undefined = undefined;

  constructor(readonly run: Run) {}

  cancel({ kind, value, isThrown }: Outcome, isForced: boolean): void {
    if (this.result.isResolved || !this.run.shouldStop(isForced)) return;
    const outcome = new Outcome(kind, value, isThrown);
    outcome.lateEnd = this.lateEnd = new Future();
    this.run.abortSignal(value);
    this.result.resolve(outcome);
  }

  /** The work's promise has settled. */
  end(value: unknown, isThrown: boolean): void {
    const { result, run } = this;
    if (!result.isResolved) result.resolve(isThrown ? classifyThrown(run, value) : classifyValue(run, value));
    // This is asked afterwards, because a user's `classify` may have cancelled the call just now.
    if (this.lateEnd === undefined) return;
    // The caller has gone, so the result is released unread, and is not shown to the user's callbacks.
    discard(value);
    this.lateEnd.resolve(isThrown ? undefined : new Outcome('success', value, false));
  }
}
