import { isObservable } from 'rxjs';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import type { Attempt } from '../pipeline/attempt.js';
import { Call } from '../pipeline/call.js';
import type { Invocation } from '../pipeline/invocation.js';

/** Hears what the work returned if that is no Promise. `true`: it has taken the call over. */
export type Divert = (call: PromiseCall, attempt: Attempt, result: unknown) => boolean;

/** A call whose work returns a Promise. It has no subclass, which lets V8 inline its construction. */
export class PromiseCall extends Call {
  /** What the caller gets in place of the Promise, after a hand-over. */
  stream: unknown = undefined;
  private resolve: ((value: unknown) => void) | undefined = undefined;
  private reject: ((error: unknown) => void) | undefined = undefined;

  constructor(
    request: Invocation,
    private readonly divert: Divert = refuseObservable,
  ) {
    super(request);
  }

  execute(): Promise<unknown> {
    const promise = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    this.start();
    return promise;
  }

  run(attempt: Attempt): void {
    let result: unknown;
    try {
      result = attempt.invoke();
      if (!(result instanceof Promise) && this.divert(this, attempt, result)) return;
    } catch (error) {
      result = Promise.reject(error);
    }
    Promise.resolve(result).then(attempt.resolve.bind(attempt), attempt.reject.bind(attempt));
  }

  /** Ends the call without counting it. Its Promise resolves to the stream, which does the work afresh. */
  handOver(attempt: Attempt, open: () => unknown): void {
    // The stream is admitted on its own, so it gets back the turn and the quota that this attempt took.
    this.core.pool?.turnTo(attempt.circuit);
    attempt.withdraw(performance.now());
    this.core.rateLimit?.refund();
    this.end('ignore', undefined);
    this.answer((this.stream = open()), false);
  }

  protected answer(outcome: unknown, thrown: boolean): void {
    this.stopWatching();
    if (thrown) this.reject!(outcome);
    else this.resolve!(outcome);
  }

  protected answerLater(result: unknown, failed: (error: unknown) => void, answered: (value: unknown) => void): void {
    Promise.resolve(result).then((value) => {
      answered(value);
      this.answer(value, false);
    }, failed);
  }
}

/** It would count as a success at once, and then run unprotected. */
function refuseObservable({ core }: PromiseCall, _attempt: Attempt, result: unknown): boolean {
  if (!isObservable(result) || 'then' in result) return false;
  throw new CircuitBreakerSetupError(`${core.label}: the work of execute() returned an Observable. Use observe().`);
}
