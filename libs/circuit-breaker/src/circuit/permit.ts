import type { OutcomeKind } from '../classify/outcome-kind.js';
import type { Baseline } from './baseline.js';
import type { Position } from './trip/ordered-cusum.js';

/** What an outcome counts as in a circuit. */
export type CountedKind = Extract<OutcomeKind, 'success' | 'failure' | 'timeout' | 'unknown-error' | 'ignore'>;

/** The generation of a permit that counts toward no state. */
export const UNCOUNTED = -1;

/** One attempt as its circuit sees it. Every admitted permit is recorded once, unless it never settles. */
export class Permit {
  /** Set on admission: the state in which the attempt began. */
  generation = UNCOUNTED;
  /** A later attempt of a call that this circuit has seen before, and so no independent evidence. */
  isRepeat = false;
  /** Made inside a call that holds one of this circuit's slots, so it needs none of its own. */
  isNested = false;
  /** Set when the work starts. */
  baseline: Baseline | undefined = undefined;
  /** Its number among the circuit's calls, and how many were in flight when it started. */
  number = 0;
  inFlightBefore = 0;
  /** It is one of its method's first calls. */
  isEarly = false;
  /** Set when the attempt ends, or when a stream gives its first value. */
  latencyMs: number | undefined = undefined;
  /** The work ran to its end, and was not cancelled or refused. */
  hasFinished = false;
  /** The attempt's place in the order of calls, for the self-tuning trip. */
  position: Position | undefined = undefined;

  constructor(
    /** Latency is learned for each method. */
    readonly method: string,
    /** `Infinity` if no timeout is sure to end the attempt. */
    public timeoutMs: number,
    /** Monotonic milliseconds: when it was admitted, and then when its work started. */
    public startedAt: number,
  ) {}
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
