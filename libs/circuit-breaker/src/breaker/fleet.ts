import type { Sample } from '../circuit/evidence/sample.js';
import type { FailureHints } from '../classify/failure-hints.js';
import type { CircuitState, Override } from '../errors/circuit-state.js';
import type { FleetView } from '../metrics/snapshot.js';
import type { CircuitEntry } from './circuit-entry.js';

/** One app's link to the other instances. Calls run through its synchronous methods, so none may wait or throw. */
export interface Fleet {
  /** Whether this instance is in touch with the others. */
  readonly isConnected: boolean;
  /** For the boot. Resolves once the fleet's overrides apply here, or they cannot be read soon. Never rejects. */
  catchUp(): Promise<void>;
  /** A breaker's own circuit, a key or a target was made. Not called for those that exist at `join`. */
  added(circuit: CircuitEntry): void;
  /** Not called for the keys and targets that a breaker-wide override or gauge moves. */
  changed(circuit: CircuitEntry, from: CircuitState, to: CircuitState, now: number): void;
  /** An attempt failed that counts toward the circuit's present state. */
  failed(circuit: CircuitEntry, sample: Sample, hints: FailureHints | undefined, now: number): void;
  /** An operator forced or reset (`undefined`) a circuit through this instance. */
  forced(circuit: CircuitEntry, override: Override | undefined): void;
  /** Asked before a free probe slot is given to a call. */
  mayProbe(circuit: CircuitEntry, now: number): boolean;
  /** Whether the fleet has the circuit open, so that its instances take turns to probe. */
  sharesProbes(circuit: CircuitEntry): boolean;
  view(circuit: CircuitEntry): FleetView | undefined;
  leave(): Promise<void>;
}
