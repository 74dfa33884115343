import type { CallKind, CallTraits } from './evidence/call-kind.js';
import { Position } from './evidence/ordered-cusum.js';
import type { CountedKind, Sample } from './evidence/sample.js';

/** What a circuit says to a call. It holds one while it is unsure, and refuses one once it is sure. */
export type Decision = 'pass' | 'hold' | 'refuse';

/** The generation of a permit that counts toward no state. */
export const UNCOUNTED = -1;

/**
 * One attempt as its circuit sees it. Every admitted permit is recorded once, unless it never settles. From the end of
 * its wait for an answer it serves as that attempt's sample, which spares each call an object.
 */
export class Permit extends Position implements Sample {
  /** Set on admission: the state in which the attempt began. */
  generation = UNCOUNTED;
  isRepeat = false;
  /** Made inside a call that holds one of this circuit's slots, so it needs none of its own. */
  isNested = false;
  wasHeld = false;
  /** It was sent to find out whether a silence is over. */
  isTest = false;
  /** Only `'awaited'` work can be overdue. For `'unwatched'` work, such as a feed that starts quietly, no wait is too long. */
  stage: 'admitted' | 'awaited' | 'unwatched' | 'measured' = 'admitted';
  inFlight = 0;
  /** It is one of its kind's first calls. */
  isEarly = false;
  /** Set when the attempt ends, or when a stream gives its first value. */
  latencyMs = 0;
  outcome: CountedKind = 'ignore';
  hasFinished = false;

  constructor(
    readonly call: CallTraits,
    public kind: CallKind,
    public limitMs: number,
    /** When it was admitted, and then when its work started. */
    public startedAt: number,
  ) {
    super();
  }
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
