// Reads the metrics of the apps that report to one place.
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { Tap } from '../metrics/meter.js';
import { HOST_LABEL, type Metric } from './metric-definitions.js';
import { DEFAULT_MAX_HOSTS, HostChoice } from './metric-hosts.js';
import type { CircuitBreakerRegistry } from './registry.js';

export type Labels = Readonly<Record<string, string>>;

export interface Sample {
  readonly labels: Labels;
  readonly value: number;
}

/** One app's metrics, labelled as one ecosystem does it. */
export class MetricsSource<OwnTap extends Tap = Tap> {
  private readonly taps = new WeakMap<BreakerCore, OwnTap>();
  private readonly hosts: HostChoice;

  /** Taps every breaker, also those that come later, until the app closes. */
  constructor(
    private readonly registry: CircuitBreakerRegistry,
    private readonly labelsOf: (breaker: string) => Labels,
    private readonly labelPrefix: string,
    makeTap: (labels: Labels) => OwnTap,
    maxHosts = DEFAULT_MAX_HOSTS,
  ) {
    this.hosts = new HostChoice(maxHosts);
    const { catalog, runtime } = registry;
    catalog.forEachCore((core) => {
      const tap = makeTap(labelsOf(core.name));
      this.taps.set(core, tap);
      core.meter.addTap(tap);
    });
    whenClosed(registry, () => {
      for (const core of runtime.cores.values()) core.meter.removeTap(this.taps.get(core)!);
    });
  }

  /** Zeros are included: a series that first appears at 1 shows no increase, and would raise no alert. */
  *samples({ read, label, isPerHost }: Metric): Generator<Sample> {
    const now = performance.now();
    for (const core of this.registry.runtime.cores.values()) {
      for (const circuit of isPerHost ? this.hosts.of(core, now) : [core.root]) {
        const reading = read(core, now, circuit);
        const labels = {
          ...this.labelsOf(core.name),
          ...(isPerHost && { [this.labelPrefix + HOST_LABEL]: circuit.id! }),
        };
        if (typeof reading === 'number') yield { labels, value: reading };
        else if (reading !== undefined && label !== undefined) {
          const name = this.labelPrefix + label.name;
          for (const each of label.values) yield { labels: { ...labels, [name]: each }, value: reading[each] ?? 0 };
        }
      }
    }
  }

  allTaps(): OwnTap[] {
    return Array.from(this.registry.runtime.cores.values(), (core) => this.taps.get(core)!);
  }
}

/** Later than the runtime's cleanups, so that the calls of a graceful shutdown are still counted. */
export function whenClosed({ runtime }: CircuitBreakerRegistry, complete: () => void): void {
  runtime.stateChanges$.subscribe({ complete });
}

/** Two apps in one process may each have a breaker of one name, and a series must appear only once. Of levels, the higher counts. */
export function addUp<Each extends Sample>(samples: Iterable<Each>, kind?: Metric['kind']): Map<string, Each> {
  const merge = kind === 'level' ? Math.max : (one: number, other: number): number => one + other;
  const bySeries = new Map<string, Each>();
  for (const sample of samples) {
    const series = JSON.stringify({ ...sample, value: undefined });
    const earlier = bySeries.get(series);
    bySeries.set(series, earlier === undefined ? sample : { ...sample, value: merge(earlier.value, sample.value) });
  }
  return bySeries;
}
