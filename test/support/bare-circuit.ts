// For specs that drive a circuit with their own clock, as a fleet or a pool does.
import type { BreakerOptions } from 'nestjs-firebreak';
import type { CircuitEntry } from '../../libs/circuit-breaker/src/breaker/circuit-entry.js';
import { Permit } from '../../libs/circuit-breaker/src/circuit/permit.js';
import { breakerWith } from './calls.js';

const CALL = { kindName: 'call', isTimeoutDefault: false, credentials: () => undefined };

export function bareCircuit(options: BreakerOptions = {}): CircuitEntry {
  return breakerWith(options).core.root;
}

export function permitFor(circuit: CircuitEntry, now: number, limitMs = 10_000): Permit {
  return new Permit(CALL, circuit.kinds.of(CALL, now), limitMs, now);
}
