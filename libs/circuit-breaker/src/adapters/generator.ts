// Async generators run as Observables whose source waits for the consumer, so both follow one set of rules.
import { AsyncResource } from 'node:async_hooks';
import { Observable, type Subscriber, type Subscription } from 'rxjs';
import { toObservable, type ToSource } from './observable.js';
import type { StreamAttempt } from './stream-attempt.js';

type Step = IteratorResult<unknown, unknown>;

type Source = AsyncIterator<unknown, unknown, unknown> | Iterator<unknown, unknown, unknown>;

/** A call of `next()` that has no answer yet. */
interface Reader {
  readonly sent: unknown;
  resolve(step: Step): void;
  reject(error: unknown): void;
}

/** Whether a result is a streamed answer. A Promise that can also be iterated, as an SDK's page can, is a Promise. */
export function isGenerator(value: unknown): boolean {
  return isAsyncIterable(value) && !('then' in value);
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return typeof Object(value)[Symbol.asyncIterator] === 'function';
}

/** An array is one value, but a fallback may be a plain generator. */
function sourceOf(result: unknown): Source | undefined {
  if (isAsyncIterable(result)) return result[Symbol.asyncIterator]();
  return Object(result)[Symbol.toStringTag] === 'Generator' ? (result as Source) : undefined;
}

/** The generator that the caller gets. Unlike a native one, `return()` does not wait for a pending `next()`. */
export class ProtectedGenerator implements AsyncGenerator<unknown, unknown, unknown> {
  private subscription: Subscription | undefined = undefined;
  private readonly readers: Reader[] = [];
  /** What came with no reader waiting: the end, or values from a fallback that is not a generator. */
  private readonly unread: (Step | { error: unknown })[] = [];
  private isOver = false;
  private isLeft = false;
  private returned: unknown = undefined;
  private resume: (() => void) | undefined = undefined;
  /** Settles when the source has run its `finally` blocks, unless it is stuck in an `await`. */
  private closing: Promise<unknown> | undefined = undefined;

  constructor(private readonly observe: (toSource: ToSource) => Observable<unknown>) {}

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(sent?: unknown): Promise<Step> {
    return new Promise((resolve, reject) => {
      this.readers.push({ sent, resolve, reject });
      this.serve();
      if (this.isOver) return;
      this.resume?.();
      this.subscription ??= this.observe(this.toSource.bind(this)).subscribe({
        next: (value) => this.offer({ done: false, value }, false),
        error: (error: unknown) => this.offer({ error }, true),
        complete: () => this.offer({ done: true, value: this.returned }, true),
      });
    });
  }

  async return(value?: unknown): Promise<Step> {
    this.isOver = this.isLeft = true;
    this.unread.length = 0;
    this.subscription?.unsubscribe();
    this.serve();
    const { closing } = this;
    this.closing = undefined;
    await closing;
    return { done: true, value: await value };
  }

  async throw(error: unknown): Promise<Step> {
    await this.return();
    throw error;
  }

  private toSource(result: unknown, attempt?: StreamAttempt): Observable<unknown> {
    const source = sourceOf(result);
    if (source === undefined) return toObservable(result, attempt, this.toSource.bind(this));
    return new Observable((subscriber) => void this.pull(source, subscriber, attempt));
  }

  private async pull(source: Source, subscriber: Subscriber<unknown>, attempt?: StreamAttempt): Promise<void> {
    const settled = attempt?.keepRunning();
    if (attempt !== undefined) attempt.isPulled = true;
    let isSuspended = false;
    let isFinished = false;
    // The source's `finally` blocks are still inside the attempt, whoever ends it.
    const context = new AsyncResource('CircuitBreakerGenerator');
    subscriber.add(() => {
      if (isFinished) return;
      const closed = Promise.resolve()
        .then(() => context.runInAsyncScope(() => source.return?.()))
        .finally(settled);
      // A consumer who leaves the loop gets their error, as without a breaker. Otherwise nobody is there to get it.
      if (isSuspended && this.isLeft) this.closing = closed;
      else closed.catch((error: unknown) => attempt?.execution.report('teardown', error));
    });
    // The slot is free before the call hears of the end, so that its retry finds it so.
    const finish = (tell: () => void): void => {
      isFinished = true;
      settled?.();
      tell();
    };
    try {
      while (!subscriber.closed) {
        isSuspended = false;
        attempt?.expectValue();
        const step = await source.next(this.readers[0]?.sent);
        isSuspended = true;
        if (subscriber.closed) return;
        if (step.done) {
          this.returned = step.value;
          return finish(() => subscriber.complete());
        }
        subscriber.next(step.value);
        if (this.readers.length === 0 && !subscriber.closed) await new Promise<void>((wake) => (this.resume = wake));
      }
    } catch (error) {
      if (!subscriber.closed) finish(() => subscriber.error(error));
    }
  }

  private offer(item: Step | { error: unknown }, isLast: boolean): void {
    this.unread.push(item);
    this.isOver = isLast;
    this.serve();
  }

  private serve(): void {
    while (this.readers.length > 0 && (this.unread.length > 0 || this.isOver)) {
      const reader = this.readers.shift()!;
      const item = this.unread.shift() ?? { done: true, value: undefined };
      if ('error' in item) reader.reject(item.error);
      else reader.resolve(item);
    }
  }
}
