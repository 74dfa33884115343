import { RateLimitedError } from '../errors/errors.js';
import type { RateLimitSettings } from '../config/settings.js';
import { Gate, Place, type Waiter } from './gate.js';
import type { Alarm, Timers } from '../timers/timers.js';

const UNLIMITED: RateLimitSettings = { limit: 1, perMs: 0, maxWaitMs: 0, perKey: false };

/** An exact quota. It logs when the last `limit` calls left: a token bucket would let twice as many into one span. */
export class RateLimit extends Gate {
  readonly hasSlots = false;
  private settings = UNLIMITED;
  /** A ring, in which `cursor` is the oldest entry once it is full. */
  private log: number[] = [];
  private cursor = 0;
  private alarm: Alarm | undefined = undefined;
  private exitGate: RateLimit | undefined = undefined;

  constructor(
    private readonly breaker: string,
    private readonly timers: Timers,
  ) {
    super();
  }

  /**
   * The same quota again, for behind a bulkhead, whose queue could otherwise let out at once what came in slowly.
   * It refuses nobody: the bulkhead's slots bound its queue.
   */
  get exit(): RateLimit {
    if (this.exitGate === undefined) {
      this.exitGate = new RateLimit(this.breaker, this.timers);
      this.configureExit();
    }
    return this.exitGate;
  }

  /** Keeps the quota already used. Without settings, everyone who waits is let through. */
  configure(settings: RateLimitSettings | undefined): void {
    this.settings = settings ?? UNLIMITED;
    const { limit } = this.settings;
    this.log = [...this.log.slice(this.cursor), ...this.log.slice(0, this.cursor)].slice(-limit);
    this.cursor = this.log.length % limit;
    this.configureExit();
    this.serve(0);
  }

  barge(now: number): void {
    this.log[this.cursor] = now;
    this.cursor = (this.cursor + 1) % this.settings.limit;
  }

  /** Takes back the latest call, which did not leave after all. */
  refund(): void {
    this.exitGate?.takeBackLatest();
    this.takeBackLatest();
  }

  /** Like `refund`, for a call that never reached the exit. */
  takeBackLatest(): void {
    if (this.log.length === 0) return;
    this.cursor = (this.cursor || this.settings.limit) - 1;
    this.log[this.cursor] = -Infinity;
  }

  wait(waiter: Waiter, now: number): Place | undefined {
    const { maxWaitMs } = this.settings;
    if (maxWaitMs === 0 || this.turnAt(this.queue.size, now) - now > maxWaitMs) return undefined;
    const place = new Place(this.queue, waiter);
    place.onLeave = this.restIfEmpty;
    if (this.alarm === undefined) this.setAlarm(now);
    return place;
  }

  refusal(now: number): RateLimitedError {
    return new RateLimitedError(this.breaker, Math.max(1, Math.ceil(this.turnAt(this.queue.size, now) - now)));
  }

  protected take(now: number): boolean {
    if (this.turnAt(0, now) > now) return false;
    this.barge(now);
    return true;
  }

  /** When the call with `ahead` others before it may leave. */
  private turnAt(ahead: number, now: number): number {
    const { limit, perMs } = this.settings;
    const freeAt = (this.log[(this.cursor + ahead) % limit] ?? -Infinity) + perMs;
    return Math.max(now, freeAt) + Math.floor(ahead / limit) * perMs;
  }

  private configureExit(): void {
    this.exitGate?.configure({ ...this.settings, maxWaitMs: Infinity });
  }

  private serve(notBefore: number): void {
    this.drain(notBefore);
    this.alarm?.cancel();
    this.alarm = undefined;
    if (this.queue.size > 0) this.setAlarm(Math.max(notBefore, performance.now()));
  }

  private setAlarm(now: number): void {
    const dueAt = this.turnAt(0, now);
    const wake = (): void =>
      performance.now() + 2 < dueAt && this.timers.isClosed ? this.dismiss() : this.serve(dueAt);
    this.alarm = this.timers.set(Math.ceil(dueAt - now), now, { wake });
  }

  /** The process is about to exit before the quota has room. */
  private dismiss(): void {
    while (this.queue.first !== undefined) this.queue.first.waiter.turnAway(this.refusal(performance.now()));
  }

  private readonly restIfEmpty = (): void => {
    if (this.queue.size > 0) return;
    this.alarm?.cancel();
    this.alarm = undefined;
  };
}
