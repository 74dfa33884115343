// Async generators run as Observables whose source waits for the consumer, so both follow one set of rules.
import { AsyncResource } from 'node:async_hooks';
import { Observable, type Subscriber, type Subscription } from 'rxjs';
import type { Outcome } from '../pipeline/outcome.js';
import { toObservable, type ToSource } from './observable.js';
import type { StreamAttempt } from './stream-attempt.js';

type Step = IteratorResult<unknown, unknown>;

type Source = AsyncIterator<unknown, unknown, unknown> | Iterator<unknown, unknown, unknown>;

/** A call of `next()` or `throw()` that has no answer yet. */
interface Reader {
  /** `sent` is an error that is yet to be thrown into the source. */
  throws: boolean;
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

/** A source whose call has failed gets the error first, or it would take the end for a clean one, and commit. */
async function close(source: Source, ending: Outcome | undefined): Promise<void> {
  try {
    if (ending?.isThrown && (await source.throw?.(ending.value))?.done) return;
  } catch (error) {
    if (error === ending!.value) return;
    throw error;
  }
  await source.return?.();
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
  /** The source that has given a value, while it lasts. */
  private source: Source | undefined = undefined;
  /** Settles when the latest `throw()` has its answer. */
  private throwing: Promise<unknown> | undefined = undefined;
  private resume: (() => void) | undefined = undefined;
  /** Settles when the source has run its `finally` blocks, unless it is stuck in an `await`. */
  private closing: Promise<unknown> | undefined = undefined;

  constructor(
    private readonly observe: (toSource: ToSource) => Observable<unknown>,
    /** What a plain function has returned already. It hears of a consumer who leaves before the first `next()`. */
    private readonly made?: Partial<Source>,
  ) {}

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(sent?: unknown): Promise<Step> {
    const step = this.read(sent, false);
    if (this.isOver) return step;
    this.subscription ??= this.observe(this.toSource.bind(this)).subscribe({
      next: (value) => this.offer({ done: false, value }, false),
      error: (error: unknown) => this.offer({ error }, true),
      complete: () => this.offer({ done: true, value: this.returned }, true),
    });
    return step;
  }

  async return(value?: unknown): Promise<Step> {
    if (this.readers.some((reader) => reader.throws)) await this.throwing!.catch(() => {});
    await this.leave();
    return { done: true, value: await value };
  }

  async throw(error: unknown): Promise<Step> {
    if (this.unstarted?.throw !== undefined) return this.unstarted.throw(error);
    return (this.throwing = this.read(error, true));
  }

  private get unstarted(): Partial<Source> | undefined {
    return this.subscription === undefined && !this.isOver ? this.made : undefined;
  }

  private read(sent: unknown, throws: boolean): Promise<Step> {
    return new Promise((resolve, reject) => {
      this.readers.push({ throws, sent, resolve, reject });
      this.serve();
      this.resume?.();
    });
  }

  /** Ends the call, and settles when the source has cleaned up. */
  private async leave(): Promise<void> {
    const { unstarted } = this;
    this.isOver = this.isLeft = true;
    this.unread.length = 0;
    this.subscription?.unsubscribe();
    this.serve();
    const { closing } = this;
    this.closing = undefined;
    await (closing ?? unstarted?.return?.());
  }

  /** Ends the call with an error of the consumer's own, which says nothing about the dependency. */
  private leaveWith(error: unknown): void {
    const { reject } = this.readers.shift()!;
    this.leave().then(() => reject(error), reject);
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
    let thrower: Reader | undefined;
    let isFinished = false;
    // The source's `finally` blocks are still inside the attempt, whoever ends it.
    const context = new AsyncResource('CircuitBreakerGenerator');
    subscriber.add(() => {
      if (this.source === source) this.source = undefined;
      if (isFinished) return;
      const closed = Promise.resolve()
        .then(() => context.runInAsyncScope(() => close(source, attempt?.ending)))
        .finally(settled);
      // A consumer who leaves the loop gets their error, as without a breaker. Otherwise nobody is there to get it.
      if (isSuspended && this.isLeft) this.closing = closed;
      else closed.catch((error: unknown) => attempt?.run.call.report('teardown', error));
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
        const [reader] = this.readers;
        thrower = reader?.throws ? reader : undefined;
        if (thrower !== undefined) thrower.throws = false;
        const step = await (thrower === undefined ? source.next(reader?.sent) : source.throw!(thrower.sent));
        isSuspended = true;
        if (subscriber.closed) return;
        if (step.done) {
          this.returned = step.value;
          return finish(() => subscriber.complete());
        }
        this.source = source;
        subscriber.next(step.value);
        if (this.readers.length === 0 && !subscriber.closed) await new Promise<void>((wake) => (this.resume = wake));
      }
    } catch (error) {
      if (!subscriber.closed) finish(() => (thrower === undefined ? subscriber.error(error) : this.leaveWith(error)));
    }
  }

  private offer(item: Step | { error: unknown }, isLast: boolean): void {
    this.unread.push(item);
    this.isOver = isLast;
    this.serve();
  }

  private serve(): void {
    for (let [reader] = this.readers; reader !== undefined; [reader] = this.readers) {
      // With no source that could catch it, the error ends the call.
      if (reader.throws) return this.source?.throw === undefined ? this.leaveWith(reader.sent) : undefined;
      if (this.unread.length === 0 && !this.isOver) return;
      this.readers.shift();
      const item = this.unread.shift() ?? { done: true, value: undefined };
      if ('error' in item) reader.reject(item.error);
      else reader.resolve(item);
    }
  }
}
