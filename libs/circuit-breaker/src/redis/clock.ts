/** Translates between this process's monotonic clock and Redis's. The wall clock here plays no part. */
export class RedisClock {
  private offsetMs: number | undefined = undefined;

  get isSet(): boolean {
    return this.offsetMs !== undefined;
  }

  /** Redis read its clock between `sentAt` and `heardAt`. A slow exchange therefore leaves a good offset alone. */
  learn(redisNow: number, sentAt: number, heardAt: number): void {
    const guessMs = this.offsetMs ?? redisNow - (sentAt + heardAt) / 2;
    // Redis's reading is rounded down to a millisecond.
    this.offsetMs = Math.min(Math.max(guessMs, redisNow - heardAt), redisNow + 1 - sentAt);
  }

  toRedis(localMs: number): number {
    return Math.round(localMs + this.offsetMs!);
  }

  toLocal(redisMs: number): number {
    return redisMs - this.offsetMs!;
  }
}
