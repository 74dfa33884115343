import type { Permit } from './permit.js';

/** An answer is late beyond twice the slowest usual one plus this much. A short queue keeps a dependency busy. */
const ALLOWED_QUEUE_MS = 100;

/** A round is one round trip with at least this many answers. */
const ROUND_ANSWERS = 4;
/** A queue is growing when the lowest latency has risen by this factor in so many rounds in a row. */
const RISE = 1.15;
const RISING_ROUNDS = 3;

/** The latency beyond which an answer has probably waited in a queue. It leaves most of the room before the timeout. */
export function lateMsOf({ baseline, timeoutMs }: Permit): number {
  const { usualMs } = baseline!;
  return usualMs + Math.min(usualMs + ALLOWED_QUEUE_MS, Math.max(0, timeoutMs - usualMs) / 4);
}

/**
 * Notices a queue that keeps growing at the dependency: every answer is late, and the lowest latency rises round trip
 * after round trip. Latency that is merely high is no queue. One instance follows one run of late answers.
 */
export class QueueDetector {
  private rises = 0;
  private answers = 0;
  private lowestMs = Infinity;

  constructor(
    private previousLowestMs: number,
    private roundStartedAt: number,
  ) {}

  /** Notes a late answer, and returns whether the queue is growing. */
  record({ startedAt, latencyMs }: Permit, now: number): boolean {
    if (startedAt < this.roundStartedAt) return false;
    this.lowestMs = Math.min(this.lowestMs, latencyMs!);
    if (++this.answers < ROUND_ANSWERS) return false;
    this.rises = this.lowestMs >= RISE * this.previousLowestMs ? this.rises + 1 : 0;
    this.previousLowestMs = this.lowestMs;
    this.lowestMs = Infinity;
    this.answers = 0;
    this.roundStartedAt = now;
    return this.rises >= RISING_ROUNDS;
  }
}
