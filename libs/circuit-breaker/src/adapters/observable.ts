import { from, isObservable, Observable, of, type Subscriber } from 'rxjs';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { discard } from '../classify/unread-body.js';
import { Call, type Adapter, type Invocation, type Run, type Work } from '../pipeline/call.js';
import { Cancellation } from '../pipeline/cancellation.js';
import type { Future } from '../pipeline/future.js';
import { Outcome } from '../pipeline/outcome.js';
import { runPipeline } from '../pipeline/pipeline.js';
import { StreamAttempt, type StreamOutput } from './stream-attempt.js';

/** Turns what the work or a fallback returned into an Observable. */
export type ToSource = (result: unknown, attempt?: StreamAttempt) => Observable<unknown>;

/** A source that was made before anyone subscribed. The first attempt uses it, so that the work is not done twice. */
export interface HeadStart {
  source: unknown;
  readonly controller: AbortController | undefined;
  readonly circuit: CircuitEntry;
  /** The fallback made it, so it waits for a call that falls back. */
  readonly isFallback: boolean;
}

/** Each subscription is one call. */
export function observe(
  invocation: Invocation,
  headStart?: HeadStart,
  toSource: ToSource = toObservable,
): Observable<unknown> {
  return new Observable((subscriber) => new StreamCall(subscriber, headStart, toSource).start(invocation));
}

/** A Promise is awaited. Anything else is one value, also an array. */
export function toObservable(
  result: unknown,
  attempt?: StreamAttempt,
  toSource: ToSource = toObservable,
): Observable<unknown> {
  if (isObservable(result)) return result;
  if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function') return of(result);
  return new Observable((subscriber) => {
    from(Promise.resolve(result).finally(attempt?.keepRunning())).subscribe({
      next: (value) => (subscriber.closed ? discard(value) : void toSource(value, attempt).subscribe(subscriber)),
      error: (error) => subscriber.error(error),
    });
  });
}

/** One subscription to protected work. Values go straight to the subscriber, and the end comes through the pipeline. */
class StreamCall implements Adapter, StreamOutput {
  readonly isStream = true;
  isTaken = false;

  constructor(
    readonly subscriber: Subscriber<unknown>,
    private readonly headStart: HeadStart | undefined,
    private readonly toSource: ToSource,
  ) {}

  start(invocation: Invocation): void {
    const { subscriber, headStart } = this;
    if (subscriber.closed) return;
    if (headStart?.source !== undefined && !headStart.isFallback)
      invocation.config.core.pool?.turnTo(headStart.circuit);
    const call = new Call(invocation, this);
    const cancellation = new Cancellation(call);
    let isOver = false;
    // Added first, because a source may emit and be unsubscribed before the pipeline returns.
    subscriber.add(() => (isOver ? undefined : cancellation.cancel(new Outcome('cancelled', undefined, false))));
    runPipeline(call, cancellation).then((outcome) =>
      outcome.afterLastValue(({ value, isThrown }) => {
        isOver = true;
        if (isThrown) return subscriber.error(value);
        // A failing first value was held back for a retry or a fallback, and none has replaced it.
        if (outcome.streamEnd === undefined) subscriber.next(value);
        subscriber.complete();
      }),
    );
  }

  run(run: Run, work: Work): Future<Outcome> {
    const attempt = new StreamAttempt(run, this);
    return attempt.start(() => this.toSource(this.takeHeadStart(run) ?? work(run), attempt));
  }

  private takeHeadStart(run: Run): unknown {
    const { headStart } = this;
    if (headStart?.source === undefined || headStart.isFallback !== run.isFallback) return undefined;
    if (!run.isFallback && headStart.circuit.origin.target !== run.target) return undefined;
    const { source } = headStart;
    headStart.source = undefined;
    run.controller = headStart.controller;
    return source;
  }
}
