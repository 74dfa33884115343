import type { CallKind } from '../circuit/evidence/call-kind.js';
import type { Sample } from '../circuit/evidence/sample.js';
import { LIMIT } from '../circuit/tuning.js';

/** The highest rate at which one kind of call has been answered since its answers became late. */
export class Throughput {
  private answersPerMs = 0;
  private answers = 0;

  constructor(
    private readonly kind: CallKind,
    private since: number,
  ) {}

  noteAnswer({ limitMs }: Sample, now: number): void {
    if (++this.answers < LIMIT.steps || now - this.since < limitMs / 2) return;
    this.answersPerMs = Math.max(this.answersPerMs, this.answers / (now - this.since));
    [this.answers, this.since] = [0, now];
  }

  /** Whether the calls in flight would, at that rate, use up the time limit of one more. This is Little's law. */
  leavesNoTime(limitMs: number): boolean {
    return this.answersPerMs > 0 && this.kind.inFlight >= LIMIT.fullShare * this.answersPerMs * limitMs;
  }
}
