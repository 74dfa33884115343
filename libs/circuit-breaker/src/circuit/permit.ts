/** How an attempt ended, as far as its circuit cares. A timeout is a failure that took too long. */
export type Result = 'success' | 'failure' | 'timeout' | 'ignore';

/** The generation of a ticket that counts toward no state. */
export const UNCOUNTED = -1;

/** One attempt as its circuit sees it. Every admitted ticket is recorded exactly once, unless it never settles. */
export interface Permit {
  /** Set on admission: the state in which the attempt began. */
  generation: number;
  /** Monotonic milliseconds. Moves forward if the attempt waits in a queue after its admission. */
  startedAt: number;
  /** `Infinity` without a timeout. */
  readonly timeoutMs: number;
  /** A later attempt of a call that this circuit has seen before, so no independent evidence. */
  readonly repeat: boolean;
  /** Made from inside a call that holds one of this circuit's slots, so it needs none of its own. */
  readonly nested: boolean;
  /** Free for the circuit's strategies to keep what they need between admission and result. */
  mark: unknown;
}

/** Why a circuit opened. */
export interface Trip {
  /** The rule that was reached, such as `'failureRate'`. */
  readonly rule: string;
  /** What was measured. */
  readonly value: number;
  /** The rule's limit. */
  readonly threshold: number;
}
