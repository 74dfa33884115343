/** Converts between this process's monotonic clock and Redis's clock. This machine's wall clock is never used. */
export class RedisClock {
  private offsetMs: number | undefined = undefined;

  /** No time can be converted until Redis has answered once. */
  get isSynced(): boolean {
    return this.offsetMs !== undefined;
  }

  /**
   * Redis read its clock between `sentAt` and `receivedAt`. The offset moves only as far as needed to fit that range,
   * so a slow exchange does not spoil a good estimate.
   */
  sync(redisNow: number, sentAt: number, receivedAt: number): void {
    const estimateMs = this.offsetMs ?? redisNow - (sentAt + receivedAt) / 2;
    // Redis's reading is rounded down to a millisecond.
    this.offsetMs = Math.min(Math.max(estimateMs, redisNow - receivedAt), redisNow + 1 - sentAt);
  }

  toRedis(localMs: number): number {
    return Math.round(localMs + this.offsetMs!);
  }

  toLocal(redisMs: number): number {
    return redisMs - this.offsetMs!;
  }
}
