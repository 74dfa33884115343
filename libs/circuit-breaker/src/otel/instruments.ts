import type { BatchObservableResult, Histogram, Meter, Observable } from '@opentelemetry/api';
import { addUp, type MetricsSource, type Sample } from '../registry/metric-samples.js';
import { DURATION, DURATION_BOUNDS, METRICS, PREFIX, type Metric } from '../registry/metric-definitions.js';
import { processWide } from '../errors/brand.js';
import { ValueType } from './peer.js';

interface Reading {
  readonly metric: Metric;
  readonly instrument: Observable;
  /** A gauge's series at the last collection. */
  reported: Map<string, Sample>;
  /** A counter's series when its app closed. */
  final: Sample[];
}

// Each of our gauges may be summed over instances. OpenTelemetry keeps its Gauge for values that may not.
const CREATORS = {
  counter: 'createObservableCounter',
  gauge: 'createObservableUpDownCounter',
  level: 'createObservableGauge',
} as const;

const byMeter = processWide('otel', () => new WeakMap<Meter, Instruments>());

/** The instruments of one meter. Apps share them, since of two observations of a series only the last would count. */
export class Instruments {
  readonly duration: Histogram;
  private readonly sources = new Set<MetricsSource>();
  private readonly readings: readonly Reading[];

  private constructor(meter: Meter) {
    this.duration = meter.createHistogram(`${PREFIX}.${DURATION.name}`, {
      description: DURATION.help,
      unit: DURATION.unit,
      advice: { explicitBucketBoundaries: [...DURATION_BOUNDS] },
    });
    this.readings = METRICS.map((metric) => {
      const create = CREATORS[metric.kind];
      const valueType = metric.kind === 'level' ? ValueType.DOUBLE : ValueType.INT;
      const options = { description: metric.help, unit: metric.unit, valueType };
      return { metric, instrument: meter[create](`${PREFIX}.${metric.name}`, options), reported: new Map(), final: [] };
    });
    meter.addBatchObservableCallback(
      (result) => this.observe(result),
      this.readings.map(({ instrument }) => instrument),
    );
  }

  static of(meter: Meter): Instruments {
    if (!byMeter.has(meter)) byMeter.set(meter, new Instruments(meter));
    return byMeter.get(meter)!;
  }

  add(source: MetricsSource): void {
    // An app that starts again counts from zero, as it would in a new process.
    if (this.sources.size === 0) for (const reading of this.readings) reading.final = [];
    this.sources.add(source);
  }

  /** Keeps the last counts but not the app: the SDK's final export usually comes after the app has closed. */
  remove(source: MetricsSource): void {
    if (!this.sources.delete(source)) return;
    for (const reading of this.readings) {
      if (reading.metric.kind !== 'counter') continue;
      reading.final = [...addUp([...reading.final, ...source.samples(reading.metric)]).values()];
    }
  }

  private observe(result: BatchObservableResult): void {
    for (const reading of this.readings) {
      const { metric, instrument, reported, final } = reading;
      const samples = addUp(
        [...final, ...[...this.sources].flatMap((source) => [...source.samples(metric)])],
        metric.kind,
      );
      for (const { value, labels } of samples.values()) result.observe(instrument, value, labels);
      if (metric.kind === 'counter') continue;
      // An SDK may repeat a series' last value for ever, and a breaker that is gone must not stay open.
      for (const [series, { labels }] of reported) if (!samples.has(series)) result.observe(instrument, 0, labels);
      reading.reported = samples;
    }
  }
}
