import { isObservable } from 'rxjs';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import type { Attempt } from './attempt.js';
import { Call } from './call.js';

/** A call whose work returns a Promise. */
export class PromiseCall extends Call {
  private resolve: ((value: unknown) => void) | undefined = undefined;
  private reject: ((error: unknown) => void) | undefined = undefined;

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
      if (this.divert(attempt, result)) return;
    } catch (error) {
      result = Promise.reject(error);
    }
    Promise.resolve(result).then(attempt.resolve.bind(attempt), attempt.reject.bind(attempt));
  }

  /** Lets a subclass take over when the work returned something else than a Promise. */
  protected divert(_attempt: Attempt, result: unknown): boolean {
    if (result instanceof Promise || !isObservable(result) || 'then' in result) return false;
    // It would count as a success at once, and then run unprotected.
    throw new CircuitBreakerSetupError(
      `${this.engine.label}: the work of execute() returned an Observable. Use observe().`,
    );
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
