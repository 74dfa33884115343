import { CircuitOpenError, type CircuitBreakerError } from '../errors/errors.js';
import type { Attempt } from './attempt.js';
import type { RefusalReason } from './events.js';
import { retryAfterMs } from './take-snapshot.js';

/** When to try again after a refusal that has no better estimate. */
const SOON_MS = 1000;

/** Ends an attempt that never ran. */
export function refuse(attempt: Attempt, reason: RefusalReason, error: CircuitBreakerError, now: number): void {
  const { branch, call } = attempt;
  attempt.withdraw(now);
  branch.tally.add('rejected');
  call.engine.meter.refused(reason);
  if (call.engine.runtime.isObserved) branch.emit({ type: 'rejected', reason, error });
  call.attemptEnded(attempt, 'refused', error, true, now);
}

export function refuseAtCircuit(attempt: Attempt, now: number): void {
  const { engine } = attempt.call;
  const branch = engine.spokesman(attempt.branch, now);
  const state = branch.stateAt(now);
  const error = new CircuitOpenError(engine.name, state, retryAfterMs(branch, now) || SOON_MS);
  refuse(attempt, state === 'closed' || state === 'forced-closed' ? 'throttled' : state, error, now);
}
