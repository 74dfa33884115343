import { RateLimitedError } from '../errors/errors.js';
import type { RateLimit } from '../limits/rate-limit.js';
import { resume } from './ask-circuit.js';
import type { Attempt, AttemptStep } from './call.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { mayQueue, waitInQueue } from './wait.js';

/** Keeps to a quota. A call whose turn is at most `maxWait` away waits for it. */
export function withRateLimit(attempt: Attempt, next: AttemptStep): Future<Outcome> {
  return limit(attempt, attempt.circuit.rateLimit!, next);
}

export function withRateLimitAfterBulkhead(attempt: Attempt, next: AttemptStep): Future<Outcome> {
  return limit(attempt, attempt.circuit.rateLimit!.afterBulkhead, next);
}

function limit(attempt: Attempt, rateLimit: RateLimit, next: AttemptStep): Future<Outcome> {
  const { queue, settings } = rateLimit;
  const waitMs = rateLimit.waitMs(queue.size, attempt.call.now);
  if (queue.size === 0 && waitMs === 0) return runOnQuota(attempt, rateLimit, next);
  if (waitMs > settings.maxWaitMs || !mayQueue(attempt)) return Future.of(refusal(attempt, rateLimit));

  return waitInQueue(attempt, queue, Infinity, (now) => rateLimit.waitMs(0, now) === 0).then((isTurn) =>
    isTurn
      ? resume(attempt, () => runOnQuota(attempt, rateLimit, next))
      : (attempt.cancellation.outcome ?? refusal(attempt, rateLimit)),
  );
}

function runOnQuota(attempt: Attempt, rateLimit: RateLimit, next: AttemptStep): Future<Outcome> {
  const takenAt = attempt.call.now;
  rateLimit.take(takenAt);
  const result = next(attempt);
  if (!result.isResolved) return result;
  // An attempt that is turned back at once uses none of the quota.
  return result.then((outcome) => {
    if (outcome.refusal !== undefined || attempt.isWithdrawn) rateLimit.refund(takenAt);
    return outcome;
  });
}

function refusal({ call: { core, now } }: Attempt, rateLimit: RateLimit): Outcome {
  const retryAfterMs = Math.max(1, Math.ceil(rateLimit.waitMs(rateLimit.queue.size, now)));
  return Outcome.refusal('rate-limited', new RateLimitedError(core.name, retryAfterMs));
}
