import { Inject, Module, Optional, type DynamicModule } from '@nestjs/common';
import type { Registry, RegistryContentType } from 'prom-client';
import { z } from 'zod';
import { HOST_LABEL, METRICS } from '../registry/metric-definitions.js';
import { maxHostsSchema } from '../registry/metric-hosts.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { having } from '../registry/start-up.js';
import { missingModule } from '../nest/missing-module.js';
import { REGISTRY } from '../nest/tokens.js';
import { parseOrThrow } from '../config/problems.js';
import { group } from '../config/schema.js';
import { register } from './peer.js';
import { publish, type PromRegistry } from './publish.js';
import { scrapeController } from './scrape.controller.js';

/** What `CircuitBreakerPrometheusModule.forRoot()` takes. */
export interface PrometheusOptions {
  /** Where the metrics are registered. Default: prom-client's global `register`. */
  registry?: Registry<RegistryContentType>;
  /** Serves the whole registry at this route, such as `'metrics'`. Default: no route. */
  path?: string;
  /** Added to every series, such as `{ app: 'worker' }` to tell two apps in one process apart. Default: none. */
  labels?: Record<string, string>;
  /** How many hosts of the breaker `http` have series of their own. Those in trouble come first. Default: 50. */
  maxHosts?: number;
}

const OPTIONS = Symbol('Prometheus options');
const TAKEN = [...new Set(['breaker', 'le', HOST_LABEL, ...METRICS.flatMap(({ label }) => label?.name ?? [])])];

const schema = group({
  registry: having<PromRegistry>('registerMetric', "a Registry from 'prom-client'"),
  path: z.string("expected a route such as 'metrics'").trim().min(1, "expected a route such as 'metrics'"),
  labels: z.record(
    z.string().refine((name) => /^(?!__)[a-z_]\w*$/i.test(name) && !TAKEN.includes(name)),
    z.string('expected text'),
    `expected labels named with letters, digits and _, other than ${TAKEN.join(', ')}`,
  ),
  maxHosts: maxHostsSchema,
});

/** Publishes every breaker's metrics through prom-client. Import it as it is, or with `forRoot()`. */
@Module({})
export class CircuitBreakerPrometheusModule {
  constructor(
    @Optional() @Inject(REGISTRY) breakers?: CircuitBreakerRegistry,
    @Optional() @Inject(OPTIONS) options?: PrometheusOptions,
  ) {
    if (breakers === undefined) throw missingModule('CircuitBreakerPrometheusModule');
    publish(breakers, options?.registry ?? register, options?.labels ?? {}, options?.maxHosts);
  }

  /** Throws if an option is faulty. */
  static forRoot(options: PrometheusOptions = {}): DynamicModule {
    const parsed = parseOrThrow(schema, options, 'CircuitBreakerPrometheusModule');
    return {
      module: this,
      providers: [{ provide: OPTIONS, useFactory: () => parsed }],
      controllers: parsed.path === undefined ? [] : [scrapeController(parsed.path, parsed.registry ?? register)],
    };
  }
}
