import type { CircuitSettings } from '../../config/settings.js';
import type { Result, Permit, Trip } from '../permit.js';
import type { Usual } from '../usual.js';
import type { Window } from '../window.js';

/** Decides when a circuit that admits calls should open. It sees only tickets of the current state. */
export interface TripStrategy {
  /** How the dependency behaved before the present trouble, if the judge keeps track of it. */
  usual?(): Usual;

  begin(permit: Permit, now: number): void;

  /** With `sustainFor`, called before a result enters the window: a breach may have ended since the last one. */
  lapse?(window: Window, settings: CircuitSettings, now: number): void;

  /** The window already holds this result. */
  record(permit: Permit, result: Result, window: Window, settings: CircuitSettings, now: number): Trip | undefined;

  /** The state changed: tickets in flight will not be recorded, and earlier results no longer count. */
  restart(): void;

  /** Frees what it can make again. */
  shrink?(): void;
}

/** Whether there is enough traffic for a rate or an average to mean something. */
export function hasVolume(window: Window, minimumCalls: number, minimumPerSecond: number, now: number): boolean {
  return window.calls >= minimumCalls && (minimumPerSecond === 0 || window.callsPerSecond(now) >= minimumPerSecond);
}
