import type { Permit } from '../permit.js';
import { Slots } from '../slots.js';

/** Calls in the running means. */
const MEAN_OF = 8;

/**
 * A limit on the calls in flight. When it is paced, each slot also serves only one call in `turnMs`, so that errors,
 * which return at once, make no room, and a limit below 1 spaces calls out.
 */
export class ConcurrencyLimit {
  /** How long answers take now. */
  latencyMs = 0;
  private readonly slots = new Slots();
  private paidUntil = -Infinity;
  private taken = 0;
  private answers = 0;
  private meanGapMs = 0;

  constructor(
    public limit: number,
    public turnMs: number,
    private takenAt: number,
  ) {}

  /** The limit that would admit calls as fast as the latest came, or as fast as they are answered if that is slower. */
  usedAt(now: number): number {
    const answerGapMs = this.latencyMs / (this.inFlight(now) + 1);
    return this.turnMs / Math.max(this.meanGapMs, answerGapMs);
  }

  inFlight(now: number): number {
    return this.slots.count(now);
  }

  /** `fewestSlots` calls may be in flight even if the limit is lower. */
  take(permit: Permit, isPaced: boolean, now: number, fewestSlots = 0): boolean {
    if (this.inFlight(now) >= Math.max(fewestSlots, this.limit) || (isPaced && this.pacedWaitMs(now) > 0)) return false;
    this.paidUntil = isPaced ? Math.max(this.paidUntil, now) + this.turnMs / this.limit : now;
    this.slots.take(permit);
    this.meanGapMs += (now - this.takenAt - this.meanGapMs) / Math.min(++this.taken, MEAN_OF);
    this.takenAt = now;
    return true;
  }

  /** One turn's calls may go together, or one call if that is more. */
  pacedWaitMs(now: number): number {
    return this.paidUntil - now - this.turnMs / Math.min(1, this.limit);
  }

  giveBack(permit: Permit, isAnswer: boolean): void {
    this.slots.giveBack(permit);
    if (isAnswer) this.latencyMs += (permit.latencyMs! - this.latencyMs) / Math.min(++this.answers, MEAN_OF);
  }
}
