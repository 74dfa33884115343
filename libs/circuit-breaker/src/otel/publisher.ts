import type { Attributes, MeterProvider } from '@opentelemetry/api';
import { describeFailure } from '../classify/describe-failure.js';
import type { Tap } from '../metrics/meter.js';
import { MetricsSource, whenClosed, type Labels } from '../registry/metric-samples.js';
import { PREFIX } from '../registry/metric-definitions.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { Instruments } from './instruments.js';
import { metrics, trace } from './peer.js';

const SCOPE = 'nestjs-firebreak';

/** Reports one app's metrics, and marks on its spans what breakers did to their calls, until the app closes. */
export class Publisher {
  private readonly source: MetricsSource;
  private instruments: Instruments | undefined = undefined;

  constructor(
    private readonly registry: CircuitBreakerRegistry,
    private readonly provider: MeterProvider | undefined,
    attributes: Labels,
    maxHosts: number | undefined,
  ) {
    const labelsOf = (breaker: string): Labels => ({ ...attributes, [`${PREFIX}.name`]: breaker });
    this.source = new MetricsSource(registry, labelsOf, `${PREFIX}.`, (labels) => this.tap(labels), maxHosts);
    this.connect();
    whenClosed(registry, () => this.instruments?.remove(this.source));
  }

  /** May be called again: the API hands out a meter that does nothing until an SDK has been registered. */
  connect(): void {
    const instruments = Instruments.of((this.provider ?? metrics).getMeter(SCOPE));
    if (instruments === this.instruments) return;
    this.instruments?.remove(this.source);
    (this.instruments = instruments).add(this.source);
  }

  private tap(labels: Labels): Tap {
    const mark = (event: string, details?: Attributes): void => {
      try {
        trace.getActiveSpan()?.addEvent(`${PREFIX}.${event}`, { ...labels, ...details });
      } catch (error) {
        this.registry.runtime.log.failure('Writing to the active span', error);
      }
    };
    return {
      timed: (latencyMs) => {
        try {
          this.instruments!.duration.record(latencyMs / 1000, labels);
        } catch (error) {
          this.registry.runtime.log.failure('Recording a metric', error);
        }
      },
      refused: (reason) => mark('refusal', { [`${PREFIX}.reason`]: reason }),
      retried: (reason, attempt) => mark('retry', { [`${PREFIX}.reason`]: reason, [`${PREFIX}.attempt`]: attempt }),
      waited: (ms) => mark('wait', { [`${PREFIX}.waited_ms`]: ms }),
      timedOut: () => mark('timeout'),
      fellBack: (failure) => mark('fallback', { 'error.type': errorType(failure) }),
    };
  }
}

/** OpenTelemetry's `error.type`: a code or a class, never a message. */
function errorType(failure: unknown): string {
  const { code, status, name } = describeFailure(failure);
  return code ?? status?.toString() ?? name ?? '_OTHER';
}
