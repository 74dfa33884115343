import { isTimeout } from '../classify/recognise.js';
import { unwatchAbort, watchAbort } from './abort-watch.js';
import { classifyError } from './classify.js';
import type { Execution, Next } from './execution.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';

/** Cancels the call when its caller's signal fires, or when the deadline of a call around it ends. */
export function withCancellation(execution: Execution, next: Next): Future<Outcome> {
  const { signal } = execution.invocation;
  if (signal?.aborted) return Future.of(new Outcome('cancelled', signal.reason, true));

  const onAbort = (reason: unknown): void => {
    // A caller's own timeout is a timeout like ours.
    const classify = (): Outcome => classifyError(execution, reason);
    execution.cancel(isTimeout(reason) ? execution.runInAsyncScope(classify) : new Outcome('cancelled', reason, true));
  };
  if (signal !== undefined) watchAbort(signal, onAbort);
  const unbind = bindToOuterDeadlines(execution, (cancellation) => execution.cancel(cancellation, false));

  return next(execution).then((outcome) => {
    outcome.afterLastValue(() => {
      if (signal !== undefined) unwatchAbort(signal, onAbort);
      unbind();
    });
    // A listener may have cancelled the call while its failure was being told.
    const isOvertaken = execution.isCancelledByForce && outcome.isThrown;
    return isOvertaken ? execution.cancellation! : outcome;
  });
}

/** Calls `cancel` when the deadline of a call around this one ends, until the returned function is called. */
export function bindToOuterDeadlines(execution: Execution, cancel: (cancellation: Outcome) => void): () => void {
  // Clean-up that starts after a deadline has ended runs on its own.
  const deadlines = execution.outerAttempts.flatMap((outer) => (outer.cancellation ? [] : (outer.deadline ?? [])));
  for (const { boundCalls } of deadlines) boundCalls.add(cancel);
  return () => {
    for (const { boundCalls } of deadlines) boundCalls.delete(cancel);
  };
}
