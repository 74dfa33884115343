import { RateLimitedError } from '../errors/errors.js';
import type { RateLimit } from '../limits/rate-limit.js';
import type { Execution, Next } from './execution.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { ASK_CIRCUIT_AGAIN, isStillAdmitted, mayQueue, waitInQueue } from './wait.js';

/** Keeps to a quota. A call whose turn is at most `maxWait` away waits for it. */
export function withRateLimit(execution: Execution, next: Next): Future<Outcome> {
  return limit(execution, execution.circuit.rateLimit!, next);
}

export function withRateLimitAfterBulkhead(execution: Execution, next: Next): Future<Outcome> {
  return limit(execution, execution.circuit.rateLimit!.afterBulkhead, next);
}

function limit(execution: Execution, rateLimit: RateLimit, next: Next): Future<Outcome> {
  const { queue, settings } = rateLimit;
  const waitMs = rateLimit.waitMs(queue.size, execution.now);
  const isDue = queue.size === 0 && waitMs === 0;
  if (isDue || execution.core.settings.observeOnly) return runOnQuota(execution, rateLimit, next);
  if (waitMs > settings.maxWaitMs || !mayQueue(execution)) return Future.of(refusal(execution, rateLimit));

  return waitInQueue(execution, queue, Infinity, (now) => rateLimit.waitMs(0, now) === 0).then((isTurn) => {
    if (!isTurn) return execution.cancellation ?? refusal(execution, rateLimit);
    return isStillAdmitted(execution) ? runOnQuota(execution, rateLimit, next) : ASK_CIRCUIT_AGAIN;
  });
}

function runOnQuota(execution: Execution, rateLimit: RateLimit, next: Next): Future<Outcome> {
  const takenAt = execution.now;
  rateLimit.take(takenAt);
  const result = next(execution);
  if (!result.isResolved) return result;
  // An attempt that is turned back at once uses none of the quota.
  return result.then((outcome) => {
    if (outcome.refusal !== undefined || outcome.kind === 'withdrawn') rateLimit.refund(takenAt);
    return outcome;
  });
}

function refusal({ core, now }: Execution, rateLimit: RateLimit): Outcome {
  const retryAfterMs = Math.max(1, Math.ceil(rateLimit.waitMs(rateLimit.queue.size, now)));
  return Outcome.refusal('rate-limited', new RateLimitedError(core.name, retryAfterMs));
}
