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
  // Clean-up that starts after a deadline has ended runs on its own.
  const bindings = execution.outerAttempts.flatMap((outer) => (outer.cancellation ? [] : (outer.deadline ?? [])));
  for (const { boundCalls } of bindings) boundCalls.add(execution);

  return next(execution).then((outcome) => {
    outcome.afterLastValue(() => {
      if (signal !== undefined) unwatchAbort(signal, onAbort);
      for (const { boundCalls } of bindings) boundCalls.delete(execution);
    });
    // A listener may have cancelled the call while its failure was being told.
    const isOvertaken = execution.isCancelledByForce && outcome.isThrown;
    return isOvertaken ? execution.cancellation! : outcome;
  });
}
