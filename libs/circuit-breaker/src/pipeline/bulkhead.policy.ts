import { BulkheadFullError } from '../errors/errors.js';
import type { Bulkhead } from '../limits/bulkhead.js';
import type { Execution, Next } from './execution.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { ASK_CIRCUIT_AGAIN, isStillAdmitted, mayQueue, waitInQueue } from './wait.js';

/** What a queued attempt needs in order to go on. It is less than half the size of a closure. */
class Queued {
  constructor(
    readonly execution: Execution,
    readonly bulkhead: Bulkhead,
    readonly next: Next,
  ) {}
}

/** Limits the calls in flight. A slot is held until the work itself stops, even if its caller has gone. */
export function withBulkhead(execution: Execution, next: Next): Future<Outcome> {
  const bulkhead = execution.circuit.bulkhead!;
  // A call inside another shares its slot, or the two could deadlock.
  if (execution.outerScope !== undefined && isInsideSlotOf(bulkhead, execution)) return next(execution);

  const { queue, settings } = bulkhead;
  if (!bulkhead.isFull) queue.drain();
  const isFree = queue.size === 0 && !bulkhead.isFull;
  if (isFree || execution.core.settings.observeOnly) return runInSlot(execution, bulkhead, next);
  if (queue.size >= settings.maxQueued || !mayQueue(execution)) return Future.of(refusal(execution));

  const turn = waitInQueue(execution, queue, settings.queueTimeoutMs, bulkhead.hasRoom);
  return turn.then(leaveQueue, new Queued(execution, bulkhead, next));
}

function leaveQueue(hasSlot: boolean, { execution, bulkhead, next }: Queued): Outcome | Future<Outcome> {
  if (!hasSlot) return execution.cancellation ?? refusal(execution);
  return isStillAdmitted(execution) ? runInSlot(execution, bulkhead, next) : ASK_CIRCUIT_AGAIN;
}

function runInSlot(execution: Execution, bulkhead: Bulkhead, next: Next): Future<Outcome> {
  bulkhead.running++;
  execution.slot = bulkhead;
  return next(execution).then(releaseAfterWork, execution);
}

function releaseAfterWork(outcome: Outcome, execution: Execution): Outcome {
  outcome.afterWorkStops(release, execution);
  return outcome;
}

function release(execution: Execution): void {
  const bulkhead = execution.slot!;
  execution.slot = undefined;
  bulkhead.release();
  execution.core.keys?.rest(execution.circuit.home);
}

function isInsideSlotOf(bulkhead: Bulkhead, { outerAttempts }: Execution): boolean {
  return outerAttempts.some(({ slot }) => slot === bulkhead);
}

function refusal({ core }: Execution): Outcome {
  return Outcome.refusal('bulkhead-full', new BulkheadFullError(core.name));
}
