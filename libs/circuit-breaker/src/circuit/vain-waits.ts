/**
 * Adds up how long callers have waited for nothing since the last answer, counting overlaps once. A dependency that
 * hangs must not hide behind callers who give up before the timeout.
 */
export class VainWaits {
  private totalMs = 0;

  constructor(private countedUntil: number) {}

  /** Returns the total so far. */
  add(startedAt: number, now: number): number {
    this.totalMs += now - Math.max(startedAt, this.countedUntil);
    this.countedUntil = now;
    return this.totalMs;
  }
}
