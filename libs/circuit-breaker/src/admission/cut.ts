import type { Sample } from '../circuit/evidence/sample.js';
import { LIMIT } from '../circuit/tuning.js';

/** A cut in the calls in flight, made to find out whether the load is what makes answers late. */
export class Cut {
  /** The latency of the slowest call that was watched. */
  slowestMs = 0;
  /** No watched call was sent beyond the limit, on its last chance. */
  wasKept = true;
  private worstMs = 0;
  /** The first calls that were sent under the cut. The first to be answered would be the fastest. */
  private readonly watched = new Set<Sample>();
  private answers = 0;
  private late = 0;
  private sumMs = 0;

  /** `calls` is how many it is judged by. */
  constructor(private readonly calls: number) {}

  watch(call: Sample, isWithinLimit: boolean): void {
    if (this.watched.size + this.answers >= this.calls) return;
    this.watched.add(call);
    this.wasKept &&= isWithinLimit;
  }

  /** Returns what the watched calls show, once all have been answered. `recentMs` is the running mean of the latency. */
  judge(sample: Sample, isLate: boolean, recentMs: number): 'timely' | 'faster' | 'no help' | undefined {
    this.worstMs = Math.max(this.worstMs, recentMs);
    if (!this.watched.delete(sample) || sample.outcome !== 'success') return undefined;
    this.sumMs += sample.latencyMs;
    this.slowestMs = Math.max(this.slowestMs, sample.latencyMs);
    if (isLate) this.late++;
    if (++this.answers < this.calls) return undefined;
    if (this.late * LIMIT.congestion < this.answers) return 'timely';
    return this.sumMs / this.answers < LIMIT.helpfulShare * this.worstMs ? 'faster' : 'no help';
  }
}
