import { BulkheadFullError } from '../errors/errors.js';
import type { Bulkhead } from '../limits/bulkhead.js';
import { resume } from './ask-circuit.js';
import type { Attempt, AttemptStep } from './call.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { mayQueue, waitInQueue } from './wait.js';

/** Limits the calls in flight. A slot is held until the work itself stops, even if its caller has gone. */
export function withBulkhead(attempt: Attempt, next: AttemptStep): Future<Outcome> {
  const bulkhead = attempt.circuit.bulkhead!;
  // A call inside another shares its slot, or the two could deadlock.
  if (attempt.call.outerScope !== undefined && isInsideSlotOf(bulkhead, attempt)) return next(attempt);

  const { queue, settings } = bulkhead;
  if (!bulkhead.isFull) queue.drain();
  if (queue.size === 0 && !bulkhead.isFull) return runInSlot(attempt, bulkhead, next);
  if (queue.size >= settings.maxQueued || !mayQueue(attempt)) return Future.of(refusal(attempt));
  return waitForSlot(attempt, bulkhead, next);
}

function waitForSlot(attempt: Attempt, bulkhead: Bulkhead, next: AttemptStep): Future<Outcome> {
  return waitInQueue(attempt, bulkhead.queue, bulkhead.settings.queueTimeoutMs, bulkhead.hasRoom).then((hasSlot) =>
    hasSlot
      ? resume(attempt, () => runInSlot(attempt, bulkhead, next))
      : (attempt.cancellation.outcome ?? refusal(attempt)),
  );
}

function runInSlot(attempt: Attempt, bulkhead: Bulkhead, next: AttemptStep): Future<Outcome> {
  bulkhead.running++;
  attempt.slot = bulkhead;
  return next(attempt).then(releaseAfterWork, attempt);
}

function releaseAfterWork(outcome: Outcome, attempt: Attempt): Outcome {
  outcome.afterWorkStops(release, attempt);
  return outcome;
}

function release(attempt: Attempt): void {
  const bulkhead = attempt.slot!;
  attempt.slot = undefined;
  bulkhead.release();
  attempt.call.core.keys?.rest(attempt.circuit.home);
}

function isInsideSlotOf(bulkhead: Bulkhead, { call }: Attempt): boolean {
  return call.outerAttempts.some((outer) => (outer.shadow ?? outer).slot === bulkhead);
}

function refusal({ call }: Attempt): Outcome {
  return Outcome.refusal('bulkhead-full', new BulkheadFullError(call.core.name));
}
