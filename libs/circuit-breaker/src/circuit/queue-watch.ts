import type { Permit } from './permit.js';

/** Answers in the running mean. */
const MEAN_OF = 8;

/** An answer is late beyond this many times the unloaded latency, plus a margin for the event loop's own delays. */
const LATE_FACTOR = 2;
const LATE_MARGIN_MS = 30;

/** It is also late once it has used this share of the room between the usual latency and its timeout. */
const TIMEOUT_ROOM = 0.25;

/** A slow method makes some answers late, but only a queue makes this many late in a row. */
const QUEUED_AFTER = 4;

export type Timing = 'timely' | 'late' | 'queued';

/** Tells from the latency of answers whether calls are queueing at the dependency. */
export class QueueWatch {
  /** How long answers take now. */
  meanMs: number;
  private lowestMeanMs = Infinity;
  private answers = 0;
  private lateInARow = 0;
  private timelyAt = -Infinity;

  /** `usualMs` is the latency before the outage, if it is known. */
  constructor(private usualMs: number | undefined) {
    this.meanMs = usualMs ?? 0;
  }

  record({ startedAt, timeoutMs }: Permit, now: number): Timing {
    const latencyMs = now - startedAt;
    this.meanMs += (latencyMs - this.meanMs) / Math.min(++this.answers, MEAN_OF);
    // The first answers to arrive are the fastest, so their mean is no baseline yet.
    if (this.answers >= MEAN_OF / 2) this.lowestMeanMs = Math.min(this.lowestMeanMs, this.meanMs);
    if (latencyMs <= this.lateMs(timeoutMs)) {
      this.lateInARow = 0;
      this.timelyAt = now;
      return 'timely';
    }
    // A call that a timely one overtook was slow by itself, as the last answers of a burst are.
    return startedAt >= this.timelyAt && ++this.lateInARow >= QUEUED_AFTER ? 'queued' : 'late';
  }

  /** Takes the present latency as the usual one. */
  accept(): void {
    this.usualMs = this.lowestMeanMs = this.meanMs;
  }

  /** Gives up on a usual latency that the dependency has not come near since the outage. */
  acceptLowest(): void {
    if (this.usualMs !== undefined) this.usualMs = Math.max(this.usualMs, Math.min(this.lowestMeanMs, this.meanMs));
  }

  private lateMs(timeoutMs: number): number {
    const lowestMs = Math.min(this.lowestMeanMs, this.meanMs);
    const usualMs = this.usualMs ?? lowestMs;
    return Math.min(
      Math.max(usualMs, lowestMs) * LATE_FACTOR + LATE_MARGIN_MS,
      usualMs + (timeoutMs - usualMs) * TIMEOUT_ROOM,
    );
  }
}
