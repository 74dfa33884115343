import type { RateLimitSettings } from '../config/settings.js';
import type { Timers } from '../timers/timers.js';
import { WaitQueue } from './wait-queue.js';

const UNLIMITED: RateLimitSettings = { limit: 1, perMs: 0, maxWaitMs: 0, perKey: false };

/** An exact quota. It logs when the last `limit` calls left: a token bucket would let twice as many into one span. */
export class RateLimit {
  readonly queue: WaitQueue;
  /** A ring, in which `cursor` is the oldest entry once it is full. */
  private log: number[] = [];
  private cursor = 0;
  private second: RateLimit | undefined = undefined;

  constructor(
    private readonly timers: Timers,
    public settings: RateLimitSettings,
  ) {
    this.queue = new WaitQueue(timers, (now) => this.waitMs(0, now));
  }

  /**
   * The same quota again, for behind a bulkhead, whose queue could otherwise let out at once what came in slowly.
   * It refuses nobody: the bulkhead's slots bound its queue.
   */
  get afterBulkhead(): RateLimit {
    return (this.second ??= new RateLimit(this.timers, { ...this.settings, maxWaitMs: Infinity }));
  }

  /** Keeps the quota already used. Without settings, everyone who waits is let through. */
  configure(settings: RateLimitSettings | undefined): void {
    this.settings = settings ?? UNLIMITED;
    const { limit } = this.settings;
    this.log = [...this.log.slice(this.cursor), ...this.log.slice(0, this.cursor)].slice(-limit);
    this.cursor = this.log.length % limit;
    this.second?.configure({ ...this.settings, maxWaitMs: Infinity });
    this.queue.drainSoon();
  }

  /** The time until the call with `ahead` others before it may leave. */
  waitMs(ahead: number, now: number): number {
    const { limit, perMs } = this.settings;
    const freeAt = (this.log[(this.cursor + ahead) % limit] ?? -Infinity) + perMs;
    return Math.max(0, freeAt - now) + Math.floor(ahead / limit) * perMs;
  }

  take(now: number): void {
    this.log[this.cursor] = now;
    this.cursor = (this.cursor + 1) % this.settings.limit;
  }

  /** Takes back a call that did not leave after all, unless another has been logged since. */
  refund(takenAt: number): void {
    const latest = (this.cursor || this.settings.limit) - 1;
    if (this.log[latest] !== takenAt) return;
    this.log[latest] = -Infinity;
    this.cursor = latest;
  }
}
