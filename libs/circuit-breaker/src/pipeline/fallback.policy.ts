import { needsFallback } from '../classify/outcome-kind.js';
import { discard, sharesBody } from '../classify/unread-body.js';
import type { StoredAnswer } from '../fallback/fallback.js';
import { allows } from './classify.js';
import { FIRST_TURN, Run, type Call, type CallStep } from './call.js';
import type { Cancellation } from './cancellation.js';
import type { Future } from './future.js';
import type { Outcome } from './outcome.js';
import { recordFallback } from './record.js';

/** Answers in the call's place after a failure or a refusal. It also keeps the good answers that `lastGood` needs. */
export function withFallback(call: Call, cancellation: Cancellation, next: CallStep): Future<Outcome> {
  const { fallback, self, args } = call.invocation;
  const stored = fallback!.storeFor && reportingFaults(call, () => fallback!.storeFor!(self, args));
  if (stored !== undefined) call.onValue = (value) => reportingFaults(call, () => stored.save(value));

  return next(call, cancellation.fork()).then((outcome) => {
    if (stored !== undefined) outcome.afterLastValue((end) => isWithdrawal(cancellation, end) && stored.forget());
    if (outcome.streamEnd !== undefined) return outcome;
    if (outcome.kind === 'success' && !outcome.isThrown) call.onValue?.(outcome.value);

    const isWanted = needsFallback(outcome.kind) && !cancellation.isForced;
    return isWanted && allows(call, fallback!.when, outcome.value)
      ? fallBack(call, cancellation, outcome, stored)
      : outcome;
  });
}

/** Whether the dependency has withdrawn the answer, or this caller's right to it. A cancellation says neither. */
function isWithdrawal(cancellation: Cancellation, { kind }: Outcome): boolean {
  return kind === 'client-error' || (kind === 'ignore' && cancellation.outcome === undefined);
}

function fallBack(
  call: Call,
  cancellation: Cancellation,
  failure: Outcome,
  stored: StoredAnswer | undefined,
): Future<Outcome> | Outcome {
  const { fallback, self, args } = call.invocation;
  recordFallback(call, failure);
  // A listener may have cancelled the call.
  if (cancellation.isForced) {
    discard(failure.value);
    return cancellation.outcome!;
  }
  return call.adapter
    .run(new Run(call, cancellation.fork(), FIRST_TURN, call.circuit), () =>
      fallback!.run(self, failure.value, args, stored),
    )
    .then((answer) => {
      if (!sharesBody(answer.value, failure.value)) discard(failure.value);
      // A fallback that throws the failing Response back has declined, and the caller gets it as a value after all.
      return answer.isThrown && answer.value === failure.value ? failure : answer;
    });
}

function reportingFaults<T>(call: Call, useStore: () => T): T | undefined {
  try {
    return useStore();
  } catch (error) {
    call.report('lastGood', error);
    return undefined;
  }
}
