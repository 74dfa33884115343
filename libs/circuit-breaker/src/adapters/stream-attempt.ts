import { Observable, type Subscriber, type Subscription } from 'rxjs';
import { isRetriable } from '../classify/outcome-kind.js';
import { discard, hasUnreadBody } from '../classify/unread-body.js';
import { classifyThrown, classifyTimeout, classifyValue } from '../pipeline/classify.js';
import type { Run } from '../pipeline/call.js';
import type { Cancellable } from '../pipeline/cancellation.js';
import { Future } from '../pipeline/future.js';
import { Outcome } from '../pipeline/outcome.js';
import type { Timer } from '../timers/timers.js';

/** Where the values of a call's attempts go. */
export interface StreamOutput {
  readonly subscriber: Subscriber<unknown>;
  /** An attempt has given its first value, so no other may. */
  isTaken: boolean;
}

/** One subscription to a stream's source. Its outcome is decided at the first value. */
export class StreamAttempt implements Cancellable {
  /** The source gives a value only when it is asked for one, and then calls `expectValue`. */
  isPulled = false;
  /** How the attempt ended. It is set before the source is torn down. */
  ending: Outcome | undefined = undefined;
  private readonly result = new Future<Outcome>();
  /** The outcome of the first value, once the subscriber has been given it. */
  private first: Outcome | undefined = undefined;
  private latest: unknown = undefined;
  private subscription: Subscription | undefined = undefined;
  private idleTimer: Timer | undefined = undefined;
  private stillRunning = 0;
  private lateEnd: Future<undefined> | undefined = undefined;

  constructor(
    readonly run: Run,
    private readonly output: StreamOutput,
  ) {}

  private get isOver(): boolean {
    return this.ending !== undefined;
  }

  start(makeSource: () => Observable<unknown>): Future<Outcome> {
    const { run } = this;
    run.cancellation.awaited = this;
    // Unlike the result of `source.subscribe()`, this can stop a source that is still emitting inside `subscribe`.
    const source = new Observable((inner) => {
      this.subscription = inner;
      const made = makeSource();
      return inner.closed ? undefined : made.subscribe(inner);
    });
    run.inScope(() =>
      source.subscribe({
        next: (value) => this.onValue(value),
        error: (error: unknown) => this.onEnd(() => classifyThrown(run, error)),
        complete: () => this.onEnd(() => this.complete()),
      }),
    );
    return this.result;
  }

  cancel(cancellation: Outcome, isForced: boolean): void {
    const { run } = this;
    if (!run.shouldStop(isForced)) return;
    // A caller who leaves after a value has had an answer.
    const { kind } = this.first ?? cancellation;
    // Aborting would cut off the body of a Response that `firstValueFrom` has just handed over.
    const mayAbort = cancellation.isThrown || run.controller === undefined || !hasUnreadBody(this.latest);
    this.end(new Outcome(kind, cancellation.value, cancellation.isThrown), mayAbort);
  }

  /** The answer has begun to reach the caller by another way, which counts as its first value. */
  noteBegun(): void {
    if (this.isOver || this.output.isTaken) return;
    this.run.call.runInAsyncScope(this.begin, this, new Outcome('success', undefined, false));
  }

  /** Takes the attempt back before its source is subscribed to. It is not counted. */
  withdraw(): void {
    this.run.isWithdrawn = true;
    this.end(new Outcome('cancelled', undefined, false), false);
  }

  /** For work that goes on after its subscription ends. Call the result once, when it has stopped. */
  keepRunning(): () => void {
    this.stillRunning++;
    return () => {
      if (--this.stillRunning === 0) this.lateEnd?.resolve(undefined);
    };
  }

  /** Starts the `idleTimeout`, if the stream has begun. */
  expectValue(): void {
    const { run } = this;
    const { idleTimeoutMs } = run.call.settings;
    if (idleTimeoutMs === Infinity || this.first === undefined || this.isOver || run.isFallback) return;
    run.call.now = performance.now();
    this.idleTimer?.cancel();
    this.idleTimer = run.call.setTimer(idleTimeoutMs, () =>
      this.end(classifyTimeout(run.call, run.cancellation, idleTimeoutMs), true),
    );
  }

  private onValue(value: unknown): void {
    if (this.first === undefined && !this.isOver) this.run.call.runInAsyncScope(this.decide, this, value);
    if (this.first === undefined || this.isOver) return;
    this.idleTimer?.cancel();
    this.latest = value;
    if (this.first.kind === 'success' && !this.run.isFallback) this.run.call.onValue?.(value);
    this.output.subscriber.next(value);
    if (!this.isPulled) this.expectValue();
  }

  private decide(value: unknown): void {
    const { run, output } = this;
    if (output.isTaken) return discard(value);
    const outcome = classifyValue(run, value);
    // A user's `classify` may have cancelled the call.
    if (this.isOver) return;
    const canBeReplaced = (run.call.settings.retry ?? run.call.invocation.fallback) !== undefined;
    if (canBeReplaced && isRetriable(outcome.kind)) this.end(outcome, false);
    else this.begin(outcome);
  }

  private begin(first: Outcome): void {
    this.output.isTaken = true;
    this.first = first;
    first.streamEnd = new Future();
    this.result.resolve(first);
  }

  private complete(): Outcome {
    if (this.first === undefined && this.output.isTaken) return new Outcome('cancelled', undefined, false);
    if (this.first === undefined) this.begin(new Outcome('success', undefined, false));
    return new Outcome(this.first!.kind, this.first!.value, false);
  }

  /** The source has ended by itself, maybe in the context of another request. */
  private onEnd(outcomeOf: () => Outcome): void {
    if (!this.isOver) this.run.call.runInAsyncScope(() => this.end(outcomeOf(), false));
  }

  private end(outcome: Outcome, mayAbort: boolean): void {
    if (this.isOver) return;
    this.ending = outcome;
    this.idleTimer?.cancel();
    if (mayAbort) this.run.abortSignal(outcome.value);
    try {
      this.subscription?.unsubscribe();
    } catch (error) {
      this.run.call.report('teardown', error);
    }
    if (this.stillRunning > 0) outcome.lateEnd = this.lateEnd = new Future();
    (this.first?.streamEnd ?? this.result).resolve(outcome);
  }
}
