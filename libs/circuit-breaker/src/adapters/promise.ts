import { isObservable } from 'rxjs';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { Call, type Adapter, type Invocation, type Run, type Work } from '../pipeline/call.js';
import { Cancellation } from '../pipeline/cancellation.js';
import type { Future } from '../pipeline/future.js';
import { Outcome } from '../pipeline/outcome.js';
import { mayOvertakeWork, runPipeline } from '../pipeline/pipeline.js';
import { PromiseAttempt } from './promise-attempt.js';

/** Hears what the work returned if that is no Promise. It returns a function if a stream should take the call over. */
export type Divert = (run: Run, result: unknown) => (() => unknown) | undefined;

/** A thenable that never settles, and keeps nothing. */
const NEVER = { then(): void {} };

/** A promise that is settled from outside. */
class Deferred {
  resolve!: (value: unknown) => void;
  reject!: (error: unknown) => void;
  readonly promise = new Promise((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
}

/**
 * One call whose work returns a Promise.
 *
 * V8 finds an error's async callers by following promises, so each attempt chains the work's promise to the caller's,
 * and a good value takes that way. Any other outcome settles a `Deferred`. If the work starts at once and no policy can
 * overtake it, the caller gets the first chain itself, and a call that succeeds makes one promise in place of three.
 */
export class PromiseCall implements Adapter {
  readonly isStream = false;
  /** What the caller gets in place of the Promise, if a stream has taken the call over. */
  stream: unknown = undefined;
  private openStream: (() => unknown) | undefined = undefined;
  private firstChain: Promise<unknown> | undefined = undefined;
  private deferred: Deferred | undefined = undefined;
  /** It is `NEVER` while the work's promise is being handled, until that gives the caller a value. */
  private chained: unknown = undefined;

  constructor(private readonly divert: Divert = refuseObservable) {}

  start(invocation: Invocation): Promise<unknown> {
    const call = new Call(invocation, this);
    runPipeline(call, new Cancellation(call)).then(PromiseCall.deliver, this);
    const { firstChain } = this;
    if (firstChain !== undefined && !mayOvertakeWork(call)) return firstChain;
    const { promise, resolve } = this.defer();
    void firstChain?.then(resolve);
    return promise;
  }

  run(run: Run, work: Work): Future<Outcome> {
    const attempt = (run.cancellation.awaited = new PromiseAttempt(run));
    let result: unknown;
    try {
      result = run.inScope(work);
      if (!(result instanceof Promise) && this.handOver(attempt, result)) return attempt.result;
    } catch (error) {
      result = Promise.reject(error);
    }
    const chain = Promise.resolve(result).then(
      (value) => this.settle(attempt, false, value),
      (error: unknown) => this.settle(attempt, true, error),
    );
    if ((this.firstChain ?? this.deferred) === undefined) this.firstChain = chain;
    else void chain.then(this.defer().resolve);
    return attempt.result;
  }

  /** Withdraws the attempt if a stream should take the call over. */
  private handOver({ run, result }: PromiseAttempt, returned: unknown): boolean {
    this.openStream = run.isFallback || result.isResolved ? undefined : this.divert(run, returned);
    if (this.openStream === undefined) return false;
    run.isWithdrawn = true;
    result.resolve(new Outcome('cancelled', undefined, false));
    return true;
  }

  /** Ends the attempt, and returns what its chain resolves to. */
  private settle(attempt: PromiseAttempt, isThrown: boolean, value: unknown): unknown {
    const isCallersChain = this.deferred === undefined;
    this.chained = NEVER;
    attempt.end(value, isThrown);
    const { chained } = this;
    this.chained = undefined;
    return chained === NEVER && isCallersChain ? this.defer().promise : chained;
  }

  private defer(): Deferred {
    return (this.deferred ??= new Deferred());
  }

  /** Node takes a microsecond to track a rejection that has no handler, so a new promise gets time to be given one. */
  private fail(error: unknown): void {
    if (this.deferred !== undefined) return this.deferred.reject(error);
    const { reject } = this.defer();
    void Promise.resolve()
      .then()
      .then(() => reject(error));
  }

  private static deliver({ value, isThrown }: Outcome, call: PromiseCall): void {
    if (isThrown) call.fail(value);
    // The work returned a stream, so the attempt was withdrawn, and the call opens again as one.
    else if (call.openStream !== undefined) call.defer().resolve((call.stream = call.openStream()));
    else if (call.chained === NEVER) call.chained = value;
    else call.defer().resolve(value);
  }
}

/** It would count as a success at once, and then run unprotected. */
function refuseObservable({ call: { core } }: Run, result: unknown): undefined {
  if (!isObservable(result) || 'then' in result) return undefined;
  throw new CircuitBreakerSetupError(`${core.label}: the work of execute() returned an Observable. Use observe().`);
}
