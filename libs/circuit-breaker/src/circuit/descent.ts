import type { Timing } from './queue-watch.js';

/** How an admitted call ended, as an adaptive recovery sees it. */
export type Sign = Timing | 'failed';

/** The limit has to fall this many times over before it is asked whether the cuts help. */
const FALL = 3;

/** Cuts have helped if latency is down to this share of its worst. */
const HELPED = 0.7;

/** A failure rate from here up is never put down to anything but strain. */
const STRAINED_FAILURE_RATE = 0.4;

/** What calls have shown since the limit was at its highest. */
export class Descent {
  private calls = 0;
  private failures = 0;
  private late = 0;
  private worstMs = 0;

  constructor(readonly from: number) {}

  get failureRate(): number {
    return this.failures / this.calls;
  }

  get isMostlyLate(): boolean {
    return 2 * this.late > this.calls;
  }

  record(sign: Sign, meanMs: number): void {
    this.calls++;
    if (sign === 'failed') this.failures++;
    else if (sign !== 'timely') this.late++;
    this.worstMs = Math.max(this.worstMs, meanMs);
  }

  isDeep(limit: number): boolean {
    return limit < this.from / FALL;
  }

  /** Whether the trouble is mild and no better for the cuts, so that load is not its cause. */
  isFutile(meanMs: number): boolean {
    return this.failureRate < STRAINED_FAILURE_RATE && meanMs >= HELPED * this.worstMs;
  }
}
