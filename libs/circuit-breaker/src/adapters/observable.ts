import { from, isObservable, Observable, of, Subscription, type Observer, type Subscriber } from 'rxjs';
import { classifyValue } from '../classify/classify.js';
import { discard, hasUnreadBody } from '../classify/unread-body.js';
import type { Attempt } from '../pipeline/attempt.js';
import { Call } from '../pipeline/call.js';
import type { Invocation } from '../pipeline/invocation.js';

/** Turns what the work or a fallback returned into an Observable. `attempt` is the work's. */
export type Adapter = (result: unknown, attempt?: Attempt) => Observable<unknown>;

/** A source that the work returned before it was known to be one. The first attempt uses it. */
export interface HeadStart {
  source: unknown;
  readonly controller: AbortController | undefined;
  readonly target: string | undefined;
}

export function observeRequest(
  request: Invocation,
  headStart?: HeadStart,
  adapt: Adapter = toObservable,
): Observable<unknown> {
  return new Observable((subscriber) => new StreamCall(request, subscriber, headStart, adapt).subscribe());
}

/** A Promise is awaited. Anything else is one value, also an array. */
export function toObservable(result: unknown, attempt?: Attempt, adapt: Adapter = toObservable): Observable<unknown> {
  if (isObservable(result)) return result;
  if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function') return of(result);
  return new Observable((subscriber) => {
    const settled = attempt?.limits?.linger();
    from(Promise.resolve(result).finally(settled)).subscribe({
      next: (value) => (subscriber.closed ? discard(value) : void adapt(value, attempt).subscribe(subscriber)),
      error: (error) => subscriber.error(error),
    });
  });
}

/** One subscription to protected work. */
class StreamCall extends Call {
  private latest: unknown = undefined;

  constructor(
    request: Invocation,
    private readonly subscriber: Subscriber<unknown>,
    private readonly headStart: HeadStart | undefined,
    private readonly adapt: Adapter,
  ) {
    super(request);
  }

  subscribe(): void {
    if (this.subscriber.closed) return;
    // Added first, because a source may emit and be unsubscribed before `start` returns.
    this.subscriber.add(() => {
      // Aborting would cut off the body of a Response that `firstValueFrom` has just handed over.
      if (!this.isDone) this.end('cancelled', undefined, !(this.running?.controller && hasUnreadBody(this.latest)));
    });
    this.start();
  }

  run(attempt: Attempt): void {
    const subscription = new Subscription();
    // V8 allocates a function that is written straight into a property in its old space, with all that it holds.
    const teardown = (): void => {
      try {
        subscription.unsubscribe();
      } catch (error) {
        this.report('teardown', error);
      }
      attempt.release();
    };
    attempt.teardown = teardown;
    let source: Observable<unknown>;
    try {
      source = this.adapt(this.takeHeadStart(attempt) ?? attempt.invoke(), attempt);
    } catch (error) {
      return attempt.reject(error);
    }
    if (subscription.closed) return;
    subscribeInto(subscription, source, {
      next: (value) => this.next(attempt, value),
      error: (error) => attempt.reject(error),
      complete: () => this.complete(attempt),
    });
  }

  protected answer(outcome: unknown, thrown: boolean): void {
    if (thrown) return this.subscriber.error(outcome);
    this.subscriber.next(outcome);
    this.subscriber.complete();
  }

  protected answerLater(result: unknown, failed: (error: unknown) => void, answered: (value: unknown) => void): void {
    const { subscriber } = this;
    let first: ((value: unknown) => void) | undefined = answered;
    subscriber.add(() => {
      this.stopWatching();
      first?.(undefined);
    });
    subscribeInto(subscriber, this.adapt(result), {
      next: (value) => {
        first?.(value);
        first = undefined;
        subscriber.next(value);
      },
      error: (error) => {
        first = undefined;
        failed(error);
      },
      complete: () => subscriber.complete(),
    });
  }

  private takeHeadStart(attempt: Attempt): unknown {
    const { headStart } = this;
    if (headStart?.source === undefined || headStart.target !== attempt.target) return undefined;
    const { source } = headStart;
    headStart.source = undefined;
    attempt.controller = headStart.controller;
    return source;
  }

  private next(attempt: Attempt, value: unknown): void {
    if (attempt.phase === 'running') this.first(attempt, value);
    if (attempt.phase !== 'streaming') return;
    if (attempt.isGoodStream) this.remember(value);
    if (attempt.controller !== undefined) this.latest = value;
    this.subscriber.next(value);
  }

  private first(attempt: Attempt, value: unknown): void {
    const finding = classifyValue(this, value);
    if (attempt.phase === 'over') return;
    if (finding === 'failure' && (this.settings.retry ?? this.request.fallback ?? this.core.pool) !== undefined) {
      attempt.settle(finding, value, false);
      return attempt.teardown!();
    }
    const now = performance.now();
    attempt.beginStream(finding, now);
    this.commit(attempt, now);
  }

  private complete(attempt: Attempt): void {
    if (attempt.phase === 'over') return attempt.release();
    attempt.complete();
    if (this.isDone) return;
    this.end('cancelled', undefined);
    this.subscriber.complete();
  }
}

/** Unlike `parent.add(source.subscribe())`, this can stop a source that is still emitting inside `subscribe`. */
function subscribeInto(parent: Subscription, source: Observable<unknown>, observer: Observer<unknown>): void {
  new Observable((inner) => {
    parent.add(inner);
    return inner.closed ? undefined : source.subscribe(inner);
  }).subscribe(observer);
}
