import type { CircuitSettings } from '../../config/settings.js';
import type { Sample } from '../evidence/sample.js';
import type { Trip } from '../permit.js';
import type { Window } from '../window.js';

/** Decides from results when a circuit should open. Each state of the circuit gets a new one. */
export interface TripStrategy {
  /** The share of calls that failed before the present trouble, or 0 if the strategy does not keep track. */
  readonly usualFailureRate: number;

  /** Whether the latest results give no reason for doubt. */
  readonly isCalm: boolean;

  /** With `sustainFor`, called before a result enters the window: a breach may have ended since the last one. */
  lapse?(window: Window, settings: CircuitSettings, now: number): void;

  /** The window already holds this result. `lead` is that of failures over successes, in the calls around it. */
  record(sample: Sample, lead: number, window: Window, settings: CircuitSettings, now: number): Trip | undefined;
}

/** Whether there is enough traffic for a rate or an average to mean something. */
export function hasVolume(window: Window, minimumCalls: number, minimumPerSecond: number, now: number): boolean {
  return window.calls >= minimumCalls && (minimumPerSecond === 0 || window.callsPerSecond(now) >= minimumPerSecond);
}
