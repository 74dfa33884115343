// Takes circuits to a state by their own transitions, so that events, snapshots and health are those of a real outage.
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { BreakerCore } from '../breaker/breaker-core.js';
import type { Trip } from '../circuit/permit.js';
import type { Duration } from '../config/options.js';
import type { Key } from '../config/key.js';

/** What `setState()` takes. */
export interface StateOptions {
  /** Only the circuit of this key, or of this target of a pool. Default: the breaker with all its keys or targets. */
  key?: Key;
  /** How long `'open'` lasts. Default: the breaker's `openFor` if it states one, and otherwise `'1m'`. */
  openFor?: Duration;
}

/** The states that a circuit reaches only through a trip. */
export type OutageState = 'open' | 'half-open' | 'recovering';

const TRIP: Trip = { rule: 'test', value: 1, threshold: 1 };
/** A self-tuned open time can be shorter than a test's next few lines. */
const OPEN_FOR_MS = 60_000;

/** Expects closed circuits. Without `key`, a key that is first used later starts in the breaker's state too. */
export function stage(core: BreakerCore, key: string | undefined, state: OutageState, openForMs?: number): void {
  const now = performance.now();
  const { root, pool, settings } = core;
  const forMs = openForMs ?? (settings.openFor === 'self-tuning' ? OPEN_FOR_MS : undefined);
  const circuits = key === undefined ? (pool?.targets ?? [root, ...core.children()]) : [core.circuit(key, now)];
  for (const circuit of circuits) enter(circuit, state, now, forMs);
  if (key !== undefined || pool !== undefined) return;

  const { outage } = root;
  core.adopt = (circuit, at) => {
    BreakerCore.prototype.adopt.call(core, circuit, at);
    const current = root.stateAt(at);
    if (root.outage === outage && root.directive === undefined) {
      enter(circuit, current as OutageState, at, root.retryAfterMs(at));
    }
  };
}

function enter(circuit: CircuitEntry, state: OutageState, now: number, forMs: number | undefined): void {
  circuit.open(TRIP, now, state === 'open' ? forMs : 0);
  circuit.stateAt(now);
  if (state === 'recovering') circuit.recover(now);
}
