import type { LatencySummary } from './snapshot.js';

const PERIOD_MS = 30_000;
/** Buckets count in units of 16 µs: eight to each doubling, up to about nine hours. */
const UNITS_PER_MS = 62.5;
const LONGEST_MS = 0x7fffffff / UNITS_PER_MS;
const BUCKETS = 232;

class Period {
  readonly counts = new Uint32Array(BUCKETS);
  calls = 0;
  sumMs = 0;
  leastMs = Infinity;
  mostMs = 0;

  constructor(readonly endsAt: number) {}
}

/** Recent latencies in a histogram of fixed size. */
export class Latency {
  private current: Period | undefined = undefined;
  private earlier: Period | undefined = undefined;

  record(ms: number, now: number): void {
    let period = this.current;
    if (period === undefined || now >= period.endsAt) {
      this.earlier = period !== undefined && now < period.endsAt + PERIOD_MS ? period : undefined;
      period = this.current = new Period(now + PERIOD_MS);
    }
    period.counts[bucketOf(ms)]!++;
    period.calls++;
    period.sumMs += ms;
    if (ms < period.leastMs) period.leastMs = ms;
    if (ms > period.mostMs) period.mostMs = ms;
  }

  summary(): LatencySummary {
    const { current, earlier } = this;
    if (current === undefined) return { mean: 0, p50: 0, p95: 0, p99: 0 };
    const calls = current.calls + (earlier?.calls ?? 0);
    const leastMs = Math.min(current.leastMs, earlier?.leastMs ?? Infinity);
    const mostMs = Math.max(current.mostMs, earlier?.mostMs ?? 0);
    let bucket = bucketOf(leastMs) - 1;
    let seen = 0;
    const percentile = (share: number): number => {
      while (seen < share * calls) seen += current.counts[++bucket]! + (earlier?.counts[bucket] ?? 0);
      return round(Math.min(mostMs, Math.max(leastMs, middleOf(bucket))));
    };
    const mean = round((current.sumMs + (earlier?.sumMs ?? 0)) / calls);
    return { mean, p50: percentile(0.5), p95: percentile(0.95), p99: percentile(0.99) };
  }
}

function bucketOf(ms: number): number {
  const units = ms < LONGEST_MS ? (ms > 0 ? (ms * UNITS_PER_MS) | 0 : 0) : 0x7fffffff;
  const shift = Math.max(0, 28 - Math.clz32(units));
  return (shift << 3) + (units >> shift);
}

function middleOf(bucket: number): number {
  const shift = Math.max(0, (bucket >> 3) - 1);
  return ((bucket - (shift << 3) + 0.5) * 2 ** shift) / UNITS_PER_MS;
}

function round(ms: number): number {
  return Math.round(ms * 1000) / 1000;
}
