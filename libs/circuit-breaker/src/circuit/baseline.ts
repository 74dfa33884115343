/** A baseline is trusted once it has this many answers, and this share of the calls that began have ended. */
const FIRST_ANSWERS = 8;
const ENDED_SHARE = 0.8;

/** With no baseline to go by, a call is overdue after a minute. */
const UNKNOWN_MS = 60_000;

/** Covers the event loop's own delays. */
export const MARGIN_MS = 50;

/** A period ends once it has this many answers and has lasted this long, or eight usual latencies if that is longer. */
const PERIOD_ANSWERS = 32;
const PERIOD_MS = 5000;

/** How long the answers of one method take, on one circuit. */
export class Baseline {
  /** The running mean of the recent answers. */
  meanMs = 0;
  answers = 0;
  isTrusted = false;
  /** Calls that have begun, and those of them that have ended. They matter only until the baseline is trusted. */
  private begun = 0;
  private ended = 0;
  /** The slowest answers of this period and of the two before it. */
  private currentMs = 0;
  private previousMs = 0;
  private earlierMs = 0;
  private periodAnswers = 0;
  private periodStartedAt = 0;

  constructor(readonly method: string) {}

  /** The slowest recent answer. It rises at once. */
  get slowestMs(): number {
    return Math.max(this.currentMs, this.previousMs);
  }

  /** The slowest usual answer. It lags by two periods, so that a queue does not become usual while it builds. */
  get usualMs(): number {
    return this.isTrusted ? Math.min(this.previousMs, this.earlierMs) : this.currentMs;
  }

  /** A call that has been out for this long is a reason to look closer. */
  get overdueMs(): number {
    return Math.max(this.isTrusted ? 0 : UNKNOWN_MS, 2 * this.slowestMs + MARGIN_MS);
  }

  /** Silence of this length is a hang. The dependency may become 30 times slower and still answer before it. */
  get hangMs(): number {
    return Math.max(4 * this.slowestMs, Math.min(UNKNOWN_MS, 40 * this.meanMs));
  }

  /** Whether a call that is still out after this long, with no timeout to end it, counts as one that timed out. */
  isHung(waitedMs: number): boolean {
    return waitedMs >= Math.max(this.overdueMs, this.hangMs);
  }

  noteStart(): void {
    if (!this.isTrusted) this.begun++;
  }

  noteEnd(): void {
    if (!this.isTrusted) this.ended++;
  }

  /** `isUsual` is false during an outage, whose latencies must not become the usual ones. */
  noteAnswer(latencyMs: number, isUsual: boolean, now: number): void {
    if (this.answers < PERIOD_ANSWERS) this.answers++;
    this.meanMs += (latencyMs - this.meanMs) / this.answers;
    if (latencyMs > this.currentMs) this.currentMs = latencyMs;
    if (!this.isTrusted) {
      // The first answers to arrive are the fastest, so they say little while most calls are still out.
      if (this.answers >= FIRST_ANSWERS && this.ended >= ENDED_SHARE * this.begun) this.accept(now);
    } else if (isUsual && ++this.periodAnswers >= PERIOD_ANSWERS) {
      if (now - this.periodStartedAt >= Math.max(PERIOD_MS, 8 * this.usualMs)) this.startPeriod(this.previousMs, now);
    }
  }

  /** Takes the present latency as the usual one. */
  accept(now: number): void {
    this.isTrusted = true;
    this.currentMs = this.slowestMs;
    this.startPeriod(this.currentMs, now);
  }

  private startPeriod(earlierMs: number, now: number): void {
    this.earlierMs = earlierMs;
    this.previousMs = this.currentMs;
    this.currentMs = this.periodAnswers = 0;
    this.periodStartedAt = now;
  }
}
