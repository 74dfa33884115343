import type { Sample } from '../circuit/evidence/sample.js';
import { Slots } from '../circuit/slots.js';
import { LATENCY } from '../circuit/tuning.js';

/** Calls in the running means. */
const MEAN_OF = 8;

/**
 * A number of slots. When they are paced, each also serves only one call in `turnMs`, so that errors, which return at
 * once, make no room, and a limit below 1 spaces calls out.
 */
export class PacedSlots {
  /** How long answers take now. */
  latencyMs = 0;
  /** Two calls have been in flight together. */
  hadOverlap = false;
  private readonly slots = new Slots();
  private paidUntil = -Infinity;
  private taken = 0;
  private answers = 0;
  private meanGapMs = 0;

  constructor(
    public limit: number,
    private readonly usualMs: number,
    private takenAt: number,
  ) {}

  /** A queue that built slowly may have passed for the usual latency, so much faster answers shorten the turn. */
  private get turnMs(): number {
    return 2 * Math.min(this.usualMs, this.answers < MEAN_OF ? Infinity : 2 * this.latencyMs) + LATENCY.marginMs;
  }

  /** The limit that would admit calls as fast as the latest came, or as fast as they are answered if that is slower. */
  usedAt(now: number): number {
    const answerGapMs = this.latencyMs / (this.inFlight(now) + 1);
    return Math.max(this.turnMs, this.latencyMs) / Math.max(this.meanGapMs, answerGapMs);
  }

  inFlight(now: number): number {
    return this.slots.count(now);
  }

  hasRoom(isPaced: boolean, now: number): boolean {
    return this.inFlight(now) < this.limit && !(isPaced && this.pacedWaitMs(now) > 0);
  }

  take(call: Sample, isPaced: boolean, now: number): void {
    this.hadOverlap ||= this.inFlight(now) > 0;
    this.paidUntil = isPaced ? Math.max(this.paidUntil, now) + this.turnMs / this.limit : now;
    this.slots.take(call);
    this.meanGapMs += (now - this.takenAt - this.meanGapMs) / Math.min(++this.taken, MEAN_OF);
    this.takenAt = now;
  }

  /** One turn's calls may go together, or one call if that is more. */
  pacedWaitMs(now: number): number {
    return this.paidUntil - now - this.turnMs / Math.min(1, this.limit);
  }

  /** Returns whether the call held a slot. */
  giveBack(call: Sample): boolean {
    if (!this.slots.giveBack(call)) return false;
    if (call.outcome === 'success')
      this.latencyMs += (call.latencyMs - this.latencyMs) / Math.min(++this.answers, MEAN_OF);
    return true;
  }
}
