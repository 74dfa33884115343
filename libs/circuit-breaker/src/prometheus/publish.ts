import type { Metric as PromMetric, Registry, RegistryContentType } from 'prom-client';
import { addUp, MetricsSource, whenClosed, type Labels, type Sample } from '../registry/metric-samples.js';
import { DURATION, METRICS, PREFIX, type Metric, type MetricName } from '../registry/metric-definitions.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { processWide } from '../errors/brand.js';
import { Histogram } from './histogram.js';

export type PromRegistry = Registry<RegistryContentType>;
type Source = MetricsSource<Histogram>;

/** The apps that report to one of prom-client's registries, which takes each metric only once. */
interface Publication {
  readonly sources: Map<CircuitBreakerRegistry, Source>;
  readonly collectors: readonly Collector[];
}

const publications = processWide('prometheus', () => new WeakMap<PromRegistry, Publication>());

/** What a prom-client registry asks of a metric. */
class Collector {
  /** An OpenMetrics registry rewrites this, so `id` keeps the name that it was registered under. */
  name: string;

  constructor(
    readonly id: string,
    readonly type: string,
    readonly help: string,
    private readonly read: () => Sample[],
    /** How prom-client merges the workers of a cluster. */
    readonly aggregator = 'sum',
  ) {
    this.name = id;
  }

  async get(): Promise<object> {
    const { name, type, help, aggregator } = this;
    return { name, type, help, aggregator, values: this.read() };
  }

  /** The counts are the breakers' own, and `resetMetrics()` must not part them from `snapshot()`. */
  reset(): void {}
}

/** Adds an app's metrics to `target` until the app closes. */
export function publish(
  registry: CircuitBreakerRegistry,
  target: PromRegistry,
  labels: Labels,
  maxHosts?: number,
): void {
  const publication = publications.get(target) ?? createPublication();
  const { sources, collectors } = publication;
  if (sources.has(registry)) return;
  // Also for a later app, since a test may have cleared the registry in between.
  for (const collector of collectors) {
    if (!isListed(collector, target)) target.registerMetric(collector as unknown as PromMetric);
  }
  publications.set(target, publication);

  const labelsOf = (breaker: string): Labels => ({ ...labels, breaker });
  sources.set(registry, new MetricsSource(registry, labelsOf, '', (own) => new Histogram(own), maxHosts));
  whenClosed(registry, () => {
    sources.delete(registry);
    if (sources.size > 0) return;
    publications.delete(target);
    for (const collector of collectors) if (isListed(collector, target)) target.removeSingleMetric(collector.id);
  });
}

function createPublication(): Publication {
  const sources = new Map<CircuitBreakerRegistry, Source>();
  const fromAll = (read: (source: Source) => Iterable<Sample>, kind?: Metric['kind']) => () => {
    const samples = [...sources.values()].flatMap((source) => [...read(source)]);
    return sources.size > 1 ? [...addUp(samples, kind).values()] : samples;
  };

  const collectors = METRICS.map((metric) => {
    const name = nameOf(metric) + (metric.kind === 'counter' ? '_total' : '');
    const read = fromAll((source) => source.samples(metric), metric.kind);
    return metric.kind === 'level'
      ? new Collector(name, 'gauge', metric.help, read, 'max')
      : new Collector(name, metric.kind, metric.help, read);
  });
  const duration = nameOf(DURATION);
  const readDuration = fromAll((source) => source.allTaps().flatMap((histogram) => [...histogram.samples(duration)]));
  return { sources, collectors: [...collectors, new Collector(duration, 'histogram', DURATION.help, readDuration)] };
}

function nameOf({ name, unit }: MetricName): string {
  return `${PREFIX}_${name.replaceAll('.', '_')}${unit === 's' ? '_seconds' : ''}`;
}

function isListed(collector: Collector, target: PromRegistry): boolean {
  return (target.getSingleMetric(collector.id) as unknown) === collector;
}
