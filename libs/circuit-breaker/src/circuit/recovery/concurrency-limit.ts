import type { Permit } from '../permit.js';
import { Slots } from '../slots.js';

/** Calls in the running means. */
const MEAN_OF = 8;

/** A limit on calls in flight that may be a fraction: at 0.1, one call is in flight a tenth of the time. */
export class ConcurrencyLimit {
  private readonly slots = new Slots();
  private paidUntil = -Infinity;
  private taken = 0;
  private answers = 0;
  private meanInFlight = 0;
  private meanGapMs = 0;

  constructor(
    public limit: number,
    /** How long answers take now. */
    public latencyMs: number,
    private takenAt: number,
  ) {}

  /** The limit that the latest calls have used, by Little's law. */
  get used(): number {
    const byRate = this.latencyMs > 0 && this.meanGapMs > 0 ? this.latencyMs / this.meanGapMs : Infinity;
    return this.taken === 0 ? this.limit : Math.min(this.limit, this.meanInFlight, byRate);
  }

  inFlight(now: number): number {
    return this.slots.count(now);
  }

  /** When paced, a slot serves one call for each latency. Otherwise errors, which return at once, would let more in. */
  take(permit: Permit, isPaced: boolean, now: number): boolean {
    if (this.inFlight(now) >= this.limit || (isPaced && this.pacedWaitMs(now) > 0)) return false;
    this.paidUntil = isPaced ? Math.max(this.paidUntil, now) + this.latencyMs / this.limit : now;
    this.slots.take(permit);
    const weight = 1 / Math.min(++this.taken, MEAN_OF);
    this.meanInFlight += (this.inFlight(now) - this.meanInFlight) * weight;
    this.meanGapMs += (now - this.takenAt - this.meanGapMs) * weight;
    this.takenAt = now;
    return true;
  }

  pacedWaitMs(now: number): number {
    return this.paidUntil - now - this.latencyMs / Math.min(1, this.limit);
  }

  giveBack(permit: Permit, isAnswer: boolean): void {
    this.slots.giveBack(permit);
    if (isAnswer) this.latencyMs += (permit.latencyMs! - this.latencyMs) / Math.min(++this.answers, MEAN_OF);
  }
}
