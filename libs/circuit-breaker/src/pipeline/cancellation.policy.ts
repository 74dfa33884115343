import { isTimeout } from '../classify/recognise.js';
import { unwatchAbort, watchAbort } from './abort-watch.js';
import { classifyError } from './classify.js';
import type { Call, CallStep } from './call.js';
import type { Cancellation } from './cancellation.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';

/** Cancels the call when its caller's signal fires, or when the deadline of a call around it ends. */
export function withCancellation(call: Call, cancellation: Cancellation, next: CallStep): Future<Outcome> {
  const { signal } = call.invocation;
  if (signal?.aborted) return Future.of(new Outcome('cancelled', signal.reason, true));

  const onAbort = (reason: unknown): void => {
    // A caller's own timeout is a timeout like ours.
    const classify = (): Outcome => classifyError(call, cancellation, reason);
    cancellation.cancel(isTimeout(reason) ? call.runInAsyncScope(classify) : new Outcome('cancelled', reason, true));
  };
  if (signal !== undefined) watchAbort(signal, onAbort);
  const unbind = bindToOuterDeadlines(call, (outcome) => cancellation.cancel(outcome, false));

  return next(call, cancellation).then((outcome) => {
    outcome.afterLastValue(() => {
      if (signal !== undefined) unwatchAbort(signal, onAbort);
      unbind();
    });
    // A listener may have cancelled the call while its failure was being told.
    const isOvertaken = cancellation.isForced && outcome.isThrown;
    return isOvertaken ? cancellation.outcome! : outcome;
  });
}

/** Calls `cancel` when the deadline of a call around this one ends, until the returned function is called. */
export function bindToOuterDeadlines(call: Call, cancel: (outcome: Outcome) => void): () => void {
  const outers = call.bindingAttempts;
  const unbinders = outers.map(({ call: { deadline }, cancellation }, depth) => {
    // Clean-up that starts after a deadline has ended runs on its own.
    if (deadline === undefined || cancellation.isForced) return undefined;
    const onEnd = (outcome: Outcome): void => {
      const isShielded = outers
        .slice(0, depth)
        .some((between) => shieldsInnerCalls(between.call) && between.scope!.owner);
      if (!isShielded) cancel(outcome);
    };
    deadline.boundCalls.add(onEnd);
    return () => deadline.boundCalls.delete(onEnd);
  });
  return () => {
    for (const unbind of unbinders) unbind?.();
  };
}

/** A call that is not idempotent is left to finish when a deadline around it ends, so the calls that it makes are too. */
export function shieldsInnerCalls({ outerScope, settings, invocation }: Call): boolean {
  return outerScope !== undefined && !settings.idempotent && !invocation.options.isHandler;
}
