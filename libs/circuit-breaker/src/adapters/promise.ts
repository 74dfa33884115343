import { isObservable } from 'rxjs';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { Execution, type Adapter, type Invocation, type Work } from '../pipeline/execution.js';
import type { Future } from '../pipeline/future.js';
import { Outcome } from '../pipeline/outcome.js';
import { mayOvertakeWork, runPipeline } from '../pipeline/pipeline.js';
import { PromiseAttempt } from './promise-attempt.js';

/** Hears what the work returned if that is no Promise. It returns a function if a stream should take the call over. */
export type Divert = (execution: Execution, result: unknown) => (() => unknown) | undefined;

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
  private firstChain: Promise<unknown> | undefined = undefined;
  private deferred: Deferred | undefined = undefined;
  /** It is `NEVER` while the work's promise is being handled, until that gives the caller a value. */
  private chained: unknown = undefined;

  constructor(private readonly divert: Divert = refuseObservable) {}

  start(invocation: Invocation): Promise<unknown> {
    const execution = new Execution(invocation, this);
    runPipeline(execution).then(PromiseCall.deliver, this);
    const { firstChain } = this;
    if (firstChain !== undefined && !mayOvertakeWork(execution)) return firstChain;
    const { promise, resolve } = this.defer();
    void firstChain?.then(resolve);
    return promise;
  }

  run(execution: Execution, work: Work): Future<Outcome> {
    const attempt = (execution.awaited = new PromiseAttempt(execution));
    let result: unknown;
    try {
      result = execution.inScope(work);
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
  private handOver({ execution, result }: PromiseAttempt, returned: unknown): boolean {
    const openStream = execution.isFallback || result.isResolved ? undefined : this.divert(execution, returned);
    if (openStream !== undefined) result.resolve(new Outcome('withdrawn', openStream, false));
    return openStream !== undefined;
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

  private static deliver({ kind, value, isThrown }: Outcome, call: PromiseCall): void {
    if (isThrown) call.fail(value);
    // The work returned a stream, so the attempt was withdrawn, and its value opens the call again as one.
    else if (kind === 'withdrawn') call.defer().resolve((call.stream = (value as () => unknown)()));
    else if (call.chained === NEVER) call.chained = value;
    else call.defer().resolve(value);
  }
}

/** It would count as a success at once, and then run unprotected. */
function refuseObservable({ core }: Execution, result: unknown): undefined {
  if (!isObservable(result) || 'then' in result) return undefined;
  throw new CircuitBreakerSetupError(`${core.label}: the work of execute() returned an Observable. Use observe().`);
}
