import { CircuitOpenError } from '../errors/errors.js';
import { hideLogin } from '../metrics/log.js';
import type { BreakerCore } from './breaker-core.js';
import type { CircuitEntry } from './circuit-entry.js';
import { dated, retryAfterMs } from './take-snapshot.js';

/** When to try again after a refusal that has no better estimate. */
const SOON_MS = 1000;

/** The error for a call that this circuit refuses. A pool refuses for the reason of its best target. */
export function openError(core: BreakerCore, asked: CircuitEntry, now: number): CircuitOpenError {
  const circuit = core.representative(asked, now);
  const { key, target, kind } = asked.origin;
  return new CircuitOpenError(core.name, circuit.stateAt(now), retryAfterMs(core, circuit, now) || SOON_MS, {
    key,
    target: target && hideLogin(target),
    kind,
    lastTrip: dated(circuit.lastTrip),
    lastFailure: dated(circuit.lastFailure),
  });
}
