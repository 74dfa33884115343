import { LATENCY, SILENCE } from '../tuning.js';

/** How long the answers to one kind of call take. A slow answer is one at about the 97th percentile. */
export class UsualLatency {
  /** The running mean of the recent answers. */
  meanMs = 0;
  /** What a slow answer takes with no queue. `Infinity` until that is known. */
  usualMs = Infinity;
  private answers = 0;
  /** The calls that began before the first answers were in, and those of them that have ended. */
  private begun = 0;
  private ended = 0;
  /** The slowest answer of this group, and the sum of that over the earlier groups of this period. */
  private groupMs = 0;
  private groupsSumMs = 0;
  private periodAnswers = 0;
  private periodStartedAt = 0;
  /** What a slow answer took in the latest periods, newest first. */
  private periodsMs: readonly number[] | undefined = undefined;
  /** They are from the first few answers, until a whole period has passed. */
  private isGuess = true;

  /** What a slow answer has taken lately. */
  get slowMs(): number {
    return Math.max(this.currentMs, this.periodsMs?.[0] ?? 0);
  }

  get overdueMs(): number {
    return Math.max(this.periodsMs === undefined ? SILENCE.longestMs : 0, 2 * this.slowMs + LATENCY.marginMs);
  }

  /** How long overdue calls may go unanswered before they count as hung. */
  get hangMs(): number {
    const slowedMs = Math.min(SILENCE.longestMs, SILENCE.slowdown * Math.min(this.meanMs, this.slowMs));
    return Math.max(SILENCE.shortestMs, slowedMs, 4 * this.slowMs);
  }

  /** Returns whether the call is one of those that must end before the latency is known. */
  noteStart(): boolean {
    if (this.answers >= LATENCY.firstAnswers) return false;
    this.begun++;
    return true;
  }

  noteEarlyEnd(): void {
    this.ended++;
  }

  /** `isUsual` is false during an outage, whose latencies must not become the usual ones. */
  noteAnswer(latencyMs: number, isUsual: boolean, now: number): void {
    if (this.answers < LATENCY.groupAnswers) this.answers++;
    this.meanMs += (latencyMs - this.meanMs) / this.answers;
    if (latencyMs > this.groupMs) this.groupMs = latencyMs;
    if (this.periodsMs === undefined) {
      if (this.answers >= LATENCY.firstAnswers && this.ended >= LATENCY.endedShare * this.begun)
        this.accept(this.groupMs, now);
    } else if (isUsual && ++this.periodAnswers % LATENCY.groupAnswers === 0) this.endGroup(now);
  }

  /** Takes this as what a slow answer usually takes. */
  accept(slowMs: number, now: number): void {
    this.startPeriod([slowMs], now);
  }

  private get currentMs(): number {
    const groups = Math.floor(this.periodAnswers / LATENCY.groupAnswers) + (this.groupMs > 0 ? 1 : 0);
    return (this.groupsSumMs + this.groupMs) / (groups || 1);
  }

  private endGroup(now: number): void {
    this.groupsSumMs += this.groupMs;
    this.groupMs = 0;
    if (now - this.periodStartedAt < LATENCY.periodMs) return;
    this.startPeriod([this.currentMs, ...(this.isGuess ? [] : this.periodsMs!)].slice(0, LATENCY.periods), now);
    this.isGuess = false;
  }

  private startPeriod(periodsMs: readonly number[], now: number): void {
    this.periodsMs = periodsMs;
    this.usualMs = Math.min(...periodsMs);
    this.groupMs = this.groupsSumMs = this.periodAnswers = 0;
    this.periodStartedAt = now;
  }
}
