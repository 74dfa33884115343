import type { CountedKind, Permit, Trip } from '../permit.js';

/** How much traffic a recovering circuit lets through. */
export interface Admission {
  /** Share of the recent calls offered that were admitted, from 0 to 1. */
  share: number;
  /** Calls admitted at once. Only an adaptive recovery has one. Below 1, calls are spaced out. */
  limit?: number;
}

/** Lets traffic back in after the probes. One instance serves one stay in `recovering`. */
export interface Recovery {
  /** The dependency cannot take all the calls that are offered. */
  readonly isAtLimit?: boolean;

  admit(permit: Permit, now: number): boolean;

  /** Hears of every answer, also to a call that began before this recovery. */
  noteAnswer?(permit: Permit): void;

  /** Returns a trip to open the circuit again. */
  record(permit: Permit, kind: CountedKind, now: number): Trip | undefined;

  /** Whether the circuit should close. Asked after each result and whenever the state is read. */
  isOver(now: number): boolean;

  admission(now: number): Admission;

  /** How long a call that found no slot may wait for one, behind `waiting` others. */
  maxWaitMs?(waiting: number, now: number): number;

  /** Whether each answer renews the wait of a call that arrived then. */
  renewsWait?(arrivedAt: number): boolean;

  /** The time until a call may be admitted though no other has ended. */
  nextSlotMs?(now: number): number;

  /** A call was refused, at once or after its wait. */
  noteRefusal?(): void;
}
