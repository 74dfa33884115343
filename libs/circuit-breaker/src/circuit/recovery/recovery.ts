import type { Result, Permit, Trip } from '../permit.js';

/** How much traffic a recovering circuit lets through. */
export interface Admission {
  /** Share of the recent calls offered that were admitted, from 0 to 1. */
  share: number;
  /** Calls admitted at once. Only an adaptive recovery has one. */
  limit?: number;
}

/** Lets traffic back in after the probes. One instance serves one stay in `recovering`. */
export interface Recovery {
  admit(permit: Permit, now: number): boolean;

  /** Returns a trip to open the circuit again. */
  record(permit: Permit, result: Result, now: number): Trip | undefined;

  /** Whether the circuit should close. Asked after each result and whenever the state is read. */
  isOver(now: number): boolean;

  admission(now: number): Admission;
}
