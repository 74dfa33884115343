import { Inject, Module, Optional, type DynamicModule, type OnApplicationBootstrap } from '@nestjs/common';
import type { MeterProvider } from '@opentelemetry/api';
import { z } from 'zod';
import { PREFIX } from '../registry/metric-definitions.js';
import { maxHostsSchema } from '../registry/metric-hosts.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { having } from '../registry/start-up.js';
import { processWide } from '../errors/brand.js';
import { missingModule } from '../nest/missing-module.js';
import { REGISTRY } from '../nest/tokens.js';
import { parseOrThrow } from '../config/problems.js';
import { group } from '../config/schema.js';
import { Publisher } from './publisher.js';

/** What `CircuitBreakerOtelModule.forRoot()` takes. */
export interface OtelOptions {
  /** Where the metrics go. Default: the global provider, as it is when the app has started. */
  meterProvider?: MeterProvider;
  /** Added to every series and span event, such as `{ app: 'worker' }` to tell two apps apart. Default: none. */
  attributes?: Record<string, string>;
  /** How many hosts of the breaker `http` have series of their own. Those in trouble come first. Default: 50. */
  maxHosts?: number;
}

const OPTIONS = Symbol('OpenTelemetry options');

const schema = group({
  meterProvider: having<MeterProvider>('getMeter', 'an OpenTelemetry MeterProvider'),
  attributes: z.record(
    z.string().refine((name) => name !== '' && !name.startsWith(`${PREFIX}.`)),
    z.string('expected text'),
    `expected attributes with names that do not start with "${PREFIX}."`,
  ),
  maxHosts: maxHostsSchema,
});

/** An app that imports the module twice still counts each call once. */
const publishers = processWide('otel-publishers', () => new WeakMap<CircuitBreakerRegistry, Publisher>());

/**
 * Publishes every breaker's metrics through the OpenTelemetry API, and adds waits, timeouts, retries, refusals and
 * fallbacks to the caller's active span. Import it as it is, or with `forRoot()`.
 */
@Module({})
export class CircuitBreakerOtelModule implements OnApplicationBootstrap {
  private readonly publisher: Publisher;

  constructor(
    @Optional() @Inject(REGISTRY) breakers?: CircuitBreakerRegistry,
    @Optional() @Inject(OPTIONS) options?: OtelOptions,
  ) {
    if (breakers === undefined) throw missingModule('CircuitBreakerOtelModule');
    this.publisher =
      publishers.get(breakers) ??
      new Publisher(breakers, options?.meterProvider, options?.attributes ?? {}, options?.maxHosts);
    publishers.set(breakers, this.publisher);
  }

  /** Throws if an option is faulty. */
  static forRoot(options: OtelOptions = {}): DynamicModule {
    const parsed = parseOrThrow(schema, options, 'CircuitBreakerOtelModule');
    return { module: this, providers: [{ provide: OPTIONS, useFactory: () => parsed }] };
  }

  /** Finds an SDK that one of the app's own modules started. */
  onApplicationBootstrap(): void {
    this.publisher.connect();
  }
}
