import { BulkheadFullError } from '../errors/errors.js';
import type { BulkheadSettings } from '../config/settings.js';
import { Gate, Place, type Waiter } from './gate.js';
import type { Timers } from '../timers/timers.js';

const UNLIMITED: BulkheadSettings = { maxConcurrent: Infinity, maxQueued: 0, queueTimeoutMs: Infinity, perKey: false };

/** Limits calls at once. A slot is held until the work itself settles, even if its caller has gone. */
export class Bulkhead extends Gate {
  readonly hasSlots = true;
  running = 0;
  private settings = UNLIMITED;

  constructor(
    private readonly breaker: string,
    private readonly timers: Timers,
  ) {
    super();
  }

  /** Without settings, everyone who waits is let through. */
  configure(settings: BulkheadSettings | undefined): void {
    this.settings = settings ?? UNLIMITED;
    this.drain();
  }

  barge(): void {
    this.running++;
  }

  release(): void {
    this.running--;
    if (this.queue.size > 0) this.drain();
  }

  wait(waiter: Waiter, now: number): Place | undefined {
    const { maxQueued, queueTimeoutMs } = this.settings;
    if (this.queue.size >= maxQueued) return undefined;
    const place = new Place(this.queue, waiter);
    if (queueTimeoutMs !== Infinity) {
      const alarm = this.timers.set(queueTimeoutMs, now, { wake: () => waiter.turnAway(this.refusal()) });
      place.onLeave = () => alarm.cancel();
    }
    return place;
  }

  refusal(): BulkheadFullError {
    return new BulkheadFullError(this.breaker);
  }

  protected take(): boolean {
    if (this.running >= this.settings.maxConcurrent) return false;
    this.running++;
    return true;
  }
}
