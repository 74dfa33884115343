import { needsFallback } from '../classify/outcome-kind.js';
import { discard, sharesBody } from '../classify/unread-body.js';
import type { StoredAnswer } from '../fallback/fallback.js';
import { allows } from './classify.js';
import type { Execution, Next } from './execution.js';
import type { Future } from './future.js';
import type { Outcome } from './outcome.js';
import { recordFallback } from './record.js';

/** Answers in the call's place after a failure or a refusal. It also keeps the good answers that `lastGood` needs. */
export function withFallback(execution: Execution, next: Next): Future<Outcome> {
  const { fallback, self, args } = execution.invocation;
  const stored = fallback!.storeFor && reportingFaults(execution, () => fallback!.storeFor!(self, args));
  const inner = execution.fork();
  if (stored !== undefined) inner.onValue = (value) => reportingFaults(execution, () => stored.save(value));

  return next(inner).then((outcome) => {
    if (stored !== undefined) outcome.afterLastValue((end) => isWithdrawal(execution, end) && stored.forget());
    if (outcome.streamEnd !== undefined) return outcome;
    if (outcome.kind === 'success' && !outcome.isThrown) inner.onValue?.(outcome.value);

    const isWanted = needsFallback(outcome.kind) && !execution.isCancelledByForce;
    return isWanted && allows(execution, fallback!.when, outcome.value)
      ? fallBack(execution, outcome, stored)
      : outcome;
  });
}

/** Whether the dependency has withdrawn the answer, or this caller's right to it. A cancellation says neither. */
function isWithdrawal({ cancellation }: Execution, { kind }: Outcome): boolean {
  return kind === 'client-error' || (kind === 'ignore' && cancellation === undefined);
}

function fallBack(execution: Execution, failure: Outcome, stored: StoredAnswer | undefined): Future<Outcome> | Outcome {
  const { fallback, self, args } = execution.invocation;
  recordFallback(execution, failure);
  // A listener may have cancelled the call.
  if (execution.isCancelledByForce) {
    discard(failure.value);
    return execution.cancellation!;
  }
  const inner = execution.fork();
  inner.isFallback = true;
  return execution.adapter
    .run(inner, () => fallback!.run(self, failure.value, args, stored))
    .then((answer) => {
      if (!sharesBody(answer.value, failure.value)) discard(failure.value);
      // A fallback that throws the failing Response back has declined, and the caller gets it as a value after all.
      return answer.isThrown && answer.value === failure.value ? failure : answer;
    });
}

function reportingFaults<T>(execution: Execution, useStore: () => T): T | undefined {
  try {
    return useStore();
  } catch (error) {
    execution.report('lastGood', error);
    return undefined;
  }
}
