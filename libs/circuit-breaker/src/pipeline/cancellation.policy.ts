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
  const outers = execution.bindingAttempts;
  const unbinders = outers.map(({ deadline, isCancelledByForce }, depth) => {
    // Clean-up that starts after a deadline has ended runs on its own.
    if (deadline === undefined || isCancelledByForce) return undefined;
    const onEnd = (cancellation: Outcome): void => {
      const isShielded = outers.slice(0, depth).some((between) => shieldsInnerCalls(between) && between.scope!.owner);
      if (!isShielded) cancel(cancellation);
    };
    deadline.boundCalls.add(onEnd);
    return () => deadline.boundCalls.delete(onEnd);
  });
  return () => {
    for (const unbind of unbinders) unbind?.();
  };
}

/** A call that is not idempotent is left to finish when a deadline around it ends, so the calls that it makes are too. */
export function shieldsInnerCalls({ outerScope, settings, invocation }: Execution): boolean {
  return outerScope !== undefined && !settings.idempotent && !invocation.options.isHandler;
}
