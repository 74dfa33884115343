import { UsualLatency } from './usual-latency.js';

/** What a call says of itself, so that a circuit can tell its kind. */
export interface CallTraits {
  /** The name of its kind: a method, a function, or a verb and a path. */
  readonly kindName: string;
  readonly isTimeoutDefault: boolean;
  /** A hash of its credentials, if it has any. */
  credentials(): string | undefined;
}

/** What one circuit knows of one kind of call. */
export class CallKind {
  readonly latency = new UsualLatency();
  usedAt = 0;
  inFlight = 0;
  /**
   * The time limit to expect of a call that states none, or 0 while that is unknown. Work shows only once it runs
   * whether it takes the signal, so this is the longest that any has had.
   */
  defaultLimitMs = 0;
  /** Its failures since its last success, and when the first of them ended. */
  failures = 0;
  failingSince = 0;
  /** The latest start of a call of its own that succeeded. */
  succeededAt = -Infinity;
  /** When it last failed, or was sent into an outage. */
  suspectedAt = -Infinity;
  /** When an overdue call or a test was last answered. The calls that began before then show no silence. */
  provedAliveAt = -Infinity;

  constructor(readonly name: string) {}

  /** Whether it has not failed since its last success, nor been sent into an outage. */
  get isUnsuspected(): boolean {
    return this.suspectedAt === -Infinity;
  }

  noteSuccess(startedAt: number): void {
    if (startedAt > this.succeededAt) this.succeededAt = startedAt;
    if (this.isUnsuspected) return;
    this.failures = 0;
    this.suspectedAt = -Infinity;
  }

  noteFailure(now: number): void {
    if (this.failures++ === 0) this.failingSince = now;
    this.suspectedAt = now;
  }
}
