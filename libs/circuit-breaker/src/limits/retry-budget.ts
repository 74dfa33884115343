/** Retries that even the quietest service may make in a period. */
const FLOOR = 10;
const PERIOD_MS = 10_000;

/** Keeps retries and hedges to a share of recent calls, so that they cannot multiply the load of an outage. */
export class RetryBudget {
  private calls = 0;
  private retries = 0;
  private earlierCalls = 0;
  private earlierRetries = 0;
  private periodEndsAt = -Infinity;

  noteCall(now: number): void {
    if (now >= this.periodEndsAt) this.turn(now);
    this.calls++;
  }

  /** Takes one retry from the budget, if it has one. */
  spend(share: number, now: number): boolean {
    if (share === Infinity) return true;
    if (now >= this.periodEndsAt) this.turn(now);
    // The period before fades out, which approximates a sliding window.
    const weight = Math.min(1, (this.periodEndsAt - now) / PERIOD_MS);
    const allowed = FLOOR + share * (this.calls + weight * this.earlierCalls);
    if (this.retries + weight * this.earlierRetries >= allowed) return false;
    this.retries++;
    return true;
  }

  private turn(now: number): void {
    const isNext = now < this.periodEndsAt + PERIOD_MS;
    this.earlierCalls = isNext ? this.calls : 0;
    this.earlierRetries = isNext ? this.retries : 0;
    this.calls = this.retries = 0;
    this.periodEndsAt = (isNext ? this.periodEndsAt : now) + PERIOD_MS;
  }
}
