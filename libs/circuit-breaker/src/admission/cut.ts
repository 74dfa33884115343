import type { Sample } from '../circuit/evidence/sample.js';
import { LIMIT } from '../circuit/tuning.js';

/** What calls have shown since the limit began to fall: whether less load makes the dependency any better. */
export class Cut {
  private calls = 0;
  private failures = 0;
  private worstMs = 0;
  /** The first calls that were sent under the cut. The first to be answered would be the fastest. */
  private readonly watched = new Set<Sample>();
  private ended = 0;
  private late = 0;
  private sumMs = 0;

  constructor(
    readonly fromLimit: number,
    private readonly since: number,
  ) {}

  get failureRate(): number {
    return this.failures / this.calls;
  }

  watch(call: Sample): void {
    if (this.watched.size + this.ended < LIMIT.steps) this.watched.add(call);
  }

  /** `recentMs` is the running mean of the latency. */
  add(sample: Sample, hasFailed: boolean, isLate: boolean, recentMs: number): void {
    this.calls++;
    if (hasFailed) this.failures++;
    this.worstMs = Math.max(this.worstMs, recentMs);
    if (!this.watched.delete(sample) || sample.outcome !== 'success') return;
    this.ended++;
    this.sumMs += sample.latencyMs;
    if (isLate) this.late++;
  }

  /** What the watched calls show, once enough have ended. A low limit cannot wait for many. */
  testResult(limit: number): 'timely' | 'faster' | 'no help' | undefined {
    if (this.ended < Math.min(LIMIT.steps, Math.max(LIMIT.congestion, limit))) return undefined;
    if (!this.hasLowered(this.sumMs / this.ended)) return 'no help';
    return this.late === 0 ? 'timely' : 'faster';
  }

  hasLowered(latencyMs: number): boolean {
    return latencyMs < LIMIT.helpfulShare * this.worstMs;
  }

  /** Only a call that began after the earlier queue had drained can tell what the cut did. */
  showsIn({ startedAt }: Sample): boolean {
    return startedAt >= this.since + this.worstMs && this.calls >= LIMIT.steps;
  }
}
