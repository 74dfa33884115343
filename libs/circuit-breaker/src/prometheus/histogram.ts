import type { Tap } from '../metrics/meter.js';
import type { Labels, Sample } from '../registry/metric-samples.js';
import { DURATION_BOUNDS } from '../registry/metric-definitions.js';

const BOUNDS_MS = [...DURATION_BOUNDS.map((seconds) => seconds * 1000), Infinity];
const BOUND_LABELS = [...DURATION_BOUNDS.map(String), '+Inf'];

/** One breaker's latencies. prom-client's own histogram would validate and hash the labels on every call. */
export class Histogram implements Tap {
  private readonly counts = new Float64Array(BOUNDS_MS.length);
  private sumMs = 0;

  constructor(private readonly labels: Labels) {}

  timed(latencyMs: number): void {
    let bucket = 0;
    while (latencyMs > BOUNDS_MS[bucket]!) bucket++;
    this.counts[bucket]!++;
    this.sumMs += latencyMs;
  }

  *samples(name: string): Generator<Sample & { metricName: string }> {
    const { labels } = this;
    let count = 0;
    for (const [bucket, le] of BOUND_LABELS.entries()) {
      count += this.counts[bucket]!;
      yield { metricName: `${name}_bucket`, labels: { ...labels, le }, value: count };
    }
    yield { metricName: `${name}_sum`, labels, value: this.sumMs / 1000 };
    yield { metricName: `${name}_count`, labels, value: count };
  }
}
