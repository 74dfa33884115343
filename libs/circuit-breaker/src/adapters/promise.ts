import { isObservable } from 'rxjs';
import { discard } from '../classify/unread-body.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { classifyError, classifyValue } from '../pipeline/classify.js';
import { Execution, type Adapter, type Invocation, type Work } from '../pipeline/execution.js';
import { Future } from '../pipeline/future.js';
import { Outcome } from '../pipeline/outcome.js';
import { runPipeline } from '../pipeline/pipeline.js';

/** Hears what the work returned if that is no Promise. It returns a function if a stream should take the call over. */
export type Divert = (execution: Execution, result: unknown) => (() => unknown) | undefined;

/** A thenable that never settles, and keeps nothing. */
const NEVER = { then(): void {} };

/**
 * One call whose work returns a Promise.
 *
 * V8 finds an error's async callers by following a chain of promises, so the work's promise is chained to the caller's,
 * and a good value takes that way. Any other outcome settles the caller's promise directly, and the chain never does.
 */
export class PromiseCall implements Adapter {
  readonly isStream = false;
  /** What the caller gets in place of the Promise, if a stream has taken the call over. */
  stream: unknown = undefined;
  private resolve!: (value: unknown) => void;
  private reject!: (error: unknown) => void;
  /** It is `NEVER` while the work's promise is being handled, until that gives the caller a value. */
  private chained: unknown = undefined;

  constructor(private readonly divert: Divert = refuseObservable) {}

  start(invocation: Invocation): Promise<unknown> {
    const promise = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    runPipeline(new Execution(invocation, this)).then(PromiseCall.deliver, this);
    return promise;
  }

  run(execution: Execution, work: Work): Future<Outcome> {
    const future = new Future<Outcome>();
    let lateEnd: Future<Outcome | undefined> | undefined;
    execution.onCancel = ({ kind, value, isThrown }, isForced) => {
      if (future.isResolved || !execution.shouldStop(isForced)) return;
      const outcome = new Outcome(kind, value, isThrown);
      outcome.lateEnd = lateEnd = new Future();
      execution.abortSignal(value);
      future.resolve(outcome);
    };

    let result: unknown;
    try {
      result = execution.inScope(work);
      const mayDivert = !(result instanceof Promise) && !execution.isFallback && !future.isResolved;
      const openStream = mayDivert ? this.divert(execution, result) : undefined;
      if (openStream !== undefined) {
        future.resolve(new Outcome('withdrawn', openStream, false));
        return future;
      }
    } catch (error) {
      result = Promise.reject(error);
    }

    const settle = (value: unknown, isThrown = false): unknown => {
      this.chained = NEVER;
      if (!future.isResolved) future.resolve((isThrown ? classifyError : classifyValue)(execution, value));
      // A user's `classify` may have cancelled the call just now.
      if (lateEnd !== undefined) endLate(lateEnd, value, isThrown);
      const { chained } = this;
      this.chained = undefined;
      return chained;
    };
    Promise.resolve(result)
      .then(settle, (error: unknown) => settle(error, true))
      .then(this.resolve);
    return future;
  }

  private static deliver({ kind, value, isThrown }: Outcome, call: PromiseCall): void {
    if (isThrown) call.reject(value);
    // The work returned a stream, so the attempt was withdrawn, and its value opens the call again as one.
    else if (kind === 'withdrawn') call.resolve((call.stream = (value as () => unknown)()));
    else if (call.chained === NEVER) call.chained = value;
    else call.resolve(value);
  }
}

/** The caller has gone, so the result is released unread, and is not shown to the user's callbacks. */
function endLate(lateEnd: Future<Outcome | undefined>, value: unknown, isThrown: boolean): void {
  discard(value);
  lateEnd.resolve(isThrown ? undefined : new Outcome('success', value, false));
}

/** It would count as a success at once, and then run unprotected. */
function refuseObservable({ core }: Execution, result: unknown): undefined {
  if (!isObservable(result) || 'then' in result) return undefined;
  throw new CircuitBreakerSetupError(`${core.label}: the work of execute() returned an Observable. Use observe().`);
}
