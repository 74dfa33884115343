/** A baseline is trusted once it has this many answers, and this share of the calls begun by then have ended. */
const FIRST_ANSWERS = 8;
const ENDED_SHARE = 0.8;

/** With no baseline to go by, a call is overdue after a minute. */
export const UNKNOWN_MS = 60_000;

/** Covers the event loop's own delays. */
export const MARGIN_MS = 50;

/** A slow answer is the slowest of this many. A mean of several is not moved far by one that is extreme. */
const GROUP_ANSWERS = 32;
/** A period has whole groups, and lasts this long, or eight slow answers if that is longer. */
const PERIOD_MS = 5000;

/** How long the answers of one method take, on one circuit. */
export class Baseline {
  /** The running mean of the recent answers. */
  meanMs = 0;
  answers = 0;
  isTrusted = false;
  /** The calls that began before the eighth answer, and those of them that have ended. */
  private begun = 0;
  private ended = 0;
  /** The slowest answer of this group, and the sum of that over the earlier groups of this period. */
  private groupMs = 0;
  private groupsSumMs = 0;
  private periodAnswers = 0;
  private periodStartedAt = 0;
  /** What a slow answer took in the two periods before this one. */
  private previousMs = 0;
  private earlierMs = 0;

  constructor(readonly method: string) {}

  /** What a slow answer has taken lately. */
  get slowMs(): number {
    return Math.max(this.currentMs, this.previousMs);
  }

  /** What a slow answer usually takes. It lags by two periods, so that a queue does not become usual while it builds. */
  get usualMs(): number {
    return this.isTrusted ? Math.min(this.previousMs, this.earlierMs) : this.groupMs;
  }

  /** A call that has been out for this long is a reason to look closer. */
  get overdueMs(): number {
    return Math.max(this.isTrusted ? 0 : UNKNOWN_MS, 2 * this.slowMs + MARGIN_MS);
  }

  /** Silence of this length is a hang. The dependency may become 30 times slower and still answer before it. */
  get hangMs(): number {
    return Math.max(4 * this.slowMs, Math.min(UNKNOWN_MS, 40 * Math.min(this.meanMs, this.slowMs)));
  }

  /** Returns whether the call is one of those that must end before the baseline is trusted. */
  noteStart(): boolean {
    if (this.answers >= FIRST_ANSWERS) return false;
    this.begun++;
    return true;
  }

  noteEarlyEnd(): void {
    this.ended++;
  }

  /** `isUsual` is false during an outage, whose latencies must not become the usual ones. */
  noteAnswer(latencyMs: number, isUsual: boolean, now: number): void {
    if (this.answers < GROUP_ANSWERS) this.answers++;
    this.meanMs += (latencyMs - this.meanMs) / this.answers;
    if (latencyMs > this.groupMs) this.groupMs = latencyMs;
    if (!this.isTrusted) {
      // The first answers to arrive are the fastest, so they say little while most calls are still out.
      if (this.answers >= FIRST_ANSWERS && this.ended >= ENDED_SHARE * this.begun) this.accept(now);
    } else if (isUsual && ++this.periodAnswers % GROUP_ANSWERS === 0) {
      this.groupsSumMs += this.groupMs;
      this.groupMs = 0;
      if (now - this.periodStartedAt >= Math.max(PERIOD_MS, 8 * this.usualMs)) this.startPeriod(this.currentMs, now);
    }
  }

  /** Takes the present latency as the usual one. */
  private accept(now: number): void {
    this.isTrusted = true;
    this.previousMs = Math.max(this.groupMs, this.slowMs);
    this.startPeriod(this.previousMs, now);
  }

  private get currentMs(): number {
    const groups = Math.floor(this.periodAnswers / GROUP_ANSWERS) + (this.groupMs > 0 ? 1 : 0);
    return (this.groupsSumMs + this.groupMs) / (groups || 1);
  }

  private startPeriod(endedMs: number, now: number): void {
    this.earlierMs = this.previousMs;
    this.previousMs = endedMs;
    this.groupMs = this.groupsSumMs = this.periodAnswers = 0;
    this.periodStartedAt = now;
  }
}
