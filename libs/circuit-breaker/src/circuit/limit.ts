import type { Sample } from './evidence/sample.js';
import type { Decision, Permit, Trip } from './permit.js';

/** How much traffic a recovering circuit lets through. */
export interface Admission {
  /** Share of the recent calls offered that were admitted without a wait, from 0 to 1. */
  share: number;
  /** Calls admitted at once. Only an adaptive recovery has one. Below 1, calls are spaced out. */
  limit?: number;
}

/** Says how much may go while a circuit is `recovering`. It knows nothing of the calls that wait. */
export interface Limit {
  current(now: number): Partial<Admission>;

  /** `isLastChance`: the call cannot wait any longer, so the answer must not be `'hold'`. */
  admit(permit: Permit, now: number, isLastChance: boolean): Decision;

  /** Hears of every call that ends. `isOwn`: it began under this limit. Returns a trip to open the circuit again. */
  onSample(sample: Sample, isOwn: boolean, now: number): Trip | undefined;

  /** Whether the circuit should close. */
  isSettled(now: number): boolean;

  /** It has had to refuse a call. */
  readonly isShedding?: boolean;

  /** The time until a call may be admitted though no other has ended. */
  nextSlotMs?(now: number): number;
}
