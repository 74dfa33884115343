import type { CircuitSettings } from '../../config/settings.js';
import type { CountedKind, Permit, Trip } from '../permit.js';
import type { Window } from '../window.js';

/** Decides from results when a circuit should open. Each state of the circuit gets a new one. */
export interface TripStrategy {
  /** The share of calls that failed before the present trouble, or 0 if the strategy does not keep track. */
  readonly usualFailureRate: number;

  /** A call was admitted. */
  begin?(permit: Permit, now: number): void;

  /** With `sustainFor`, called before a result enters the window: a breach may have ended since the last one. */
  lapse?(window: Window, settings: CircuitSettings, now: number): void;

  /** The window already holds this result. */
  record(permit: Permit, kind: CountedKind, window: Window, settings: CircuitSettings, now: number): Trip | undefined;

  /** Frees what it can make again. */
  shrink?(): void;
}

/** Whether there is enough traffic for a rate or an average to mean something. */
export function hasVolume(window: Window, minimumCalls: number, minimumPerSecond: number, now: number): boolean {
  return window.calls >= minimumCalls && (minimumPerSecond === 0 || window.callsPerSecond(now) >= minimumPerSecond);
}
