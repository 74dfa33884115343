import type { BulkheadSettings } from '../config/settings.js';
import type { Timers } from '../timers/timers.js';
import { WaitQueue } from './wait-queue.js';

const UNLIMITED: BulkheadSettings = { maxConcurrent: Infinity, maxQueued: 0, queueTimeoutMs: Infinity, perKey: false };

/** A number of slots, and the queue for them. */
export class Bulkhead {
  running = 0;
  readonly queue: WaitQueue;

  constructor(
    timers: Timers,
    public settings: BulkheadSettings,
  ) {
    this.queue = new WaitQueue(timers);
  }

  get isFull(): boolean {
    return this.running >= this.settings.maxConcurrent;
  }

  readonly hasRoom = (): boolean => !this.isFull;

  /** Without settings, everyone who waits is let through. */
  configure(settings: BulkheadSettings | undefined): void {
    this.settings = settings ?? UNLIMITED;
    this.queue.drainSoon();
  }

  release(): void {
    this.running--;
    this.queue.drainSoon();
  }
}
