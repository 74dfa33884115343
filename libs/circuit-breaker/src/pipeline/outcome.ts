import type { OutcomeKind } from '../classify/outcome-kind.js';
import type { RefusalReason } from '../metrics/events.js';
import type { Future } from './future.js';

/** How an attempt or a call ended. Policies pass it outward, and nothing in the pipeline throws. */
export class Outcome {
  /** Set if this breaker refused the attempt. */
  refusal: RefusalReason | undefined = undefined;
  /** Set if `value` is the first of a stream, which the caller has been given. It tells how the stream ends. */
  streamEnd: Future<Outcome> | undefined = undefined;
  /** Set if the work runs on, as after a timeout. It tells how the work ends, where that is known. */
  lateEnd: Future<Outcome | undefined> | undefined = undefined;

  constructor(
    readonly kind: OutcomeKind,
    /** What the work returned or threw. */
    readonly value: unknown,
    readonly isThrown: boolean,
  ) {}

  static refusal(reason: RefusalReason, error: Error): Outcome {
    const outcome = new Outcome('refused', error, true);
    outcome.refusal = reason;
    return outcome;
  }

  /** Runs `then` once the caller has had all of the result: at once, or at the end of the stream. */
  afterLastValue(then: (end: Outcome) => void): void {
    if (this.streamEnd === undefined) then(this);
    else this.streamEnd.then(then);
  }

  /** Runs `then` once the work has really stopped. */
  afterWorkStops<Context>(then: (context: Context) => void, context: Context): void {
    if (this.streamEnd !== undefined) this.streamEnd.then((end) => end.afterWorkStops(then, context));
    else if (this.lateEnd !== undefined) this.lateEnd.then(() => then(context));
    else then(context);
  }
}
