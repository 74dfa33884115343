import type { Permit } from './permit.js';

/** A call gives its slot back after this long, so one that never settles cannot block recovery. */
const SLOT_MS = 60_000;

/** Calls in the running means. */
const LOAD_OF = 8;

/** A limit on calls in flight that may be a fraction: at 0.1, one call is in flight a tenth of the time. */
export class Slots {
  private readonly running = new Set<Permit>();
  private paidUntil = -Infinity;
  private taken = 0;
  private meanInFlight = 0;
  private meanGapMs = 0;

  constructor(
    public limit: number,
    private takenAt: number,
  ) {}

  get inFlight(): number {
    return this.running.size;
  }

  /** A slot serves at most one call in `turnMs`. Otherwise errors, which return at once, would let more calls in. */
  take(permit: Permit, turnMs: number, now: number): boolean {
    const gapMs = turnMs / this.limit;
    if (this.isFull(now) || (turnMs > 0 && this.paidUntil - now > gapMs * Math.max(1, this.limit))) return false;
    this.paidUntil = turnMs > 0 ? Math.max(this.paidUntil, now) + gapMs : now;
    this.running.add(permit);
    const weight = 1 / Math.min(++this.taken, LOAD_OF);
    this.meanInFlight += (this.inFlight - this.meanInFlight) * weight;
    this.meanGapMs += (now - this.takenAt - this.meanGapMs) * weight;
    this.takenAt = now;
    return true;
  }

  giveBack(permit: Permit): void {
    this.running.delete(permit);
  }

  /** The limit that the latest calls used, if each holds its slot for `turnMs`. */
  used(turnMs: number): number {
    const paced = turnMs > 0 && this.meanGapMs > 0 ? turnMs / this.meanGapMs : Infinity;
    return Math.min(this.limit, this.meanInFlight, paced);
  }

  private isFull(now: number): boolean {
    if (this.inFlight < this.limit) return false;
    for (const permit of this.running) {
      if (now - permit.startedAt < SLOT_MS) break;
      this.running.delete(permit);
    }
    return this.inFlight >= this.limit;
  }
}
