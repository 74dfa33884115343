import { CircuitOpenError, type CircuitBreakerError } from '../errors/errors.js';
import type { Attempt } from './attempt.js';
import type { RefusalReason } from '../metrics/events.js';
import { retryAfterMs } from '../breaker/take-snapshot.js';

/** When to try again after a refusal that has no better estimate. */
const SOON_MS = 1000;

/** Ends an attempt that never ran. */
export function refuse(attempt: Attempt, reason: RefusalReason, error: CircuitBreakerError, now: number): void {
  const { circuit, call } = attempt;
  attempt.withdraw(now);
  circuit.counts.add('rejected');
  call.core.meter.refused(reason);
  if (call.core.runtime.isObserved) circuit.emit({ type: 'rejected', reason, error });
  call.attemptEnded(attempt, 'refused', error, true, now);
}

export function refuseAtCircuit(attempt: Attempt, now: number): void {
  const { core } = attempt.call;
  const circuit = core.representative(attempt.circuit, now);
  const state = circuit.stateAt(now);
  const error = new CircuitOpenError(core.name, state, retryAfterMs(circuit, now) || SOON_MS);
  refuse(attempt, state === 'closed' || state === 'forced-closed' ? 'throttled' : state, error, now);
}
