// The peers, each in its fastest form that does the same job.
import * as cockatiel from 'cockatiel';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import Opossum from 'opossum';
import { fail, ignore, notFound, reset, rotate, times, withBreaks, work, type Case, type Operation } from './case.js';

const HOUR_MS = 3_600_000;

function opossum(action: () => Promise<unknown>, options: Opossum.Options = {}): Opossum {
  return new Opossum(action, { timeout: 10_000, resetTimeout: HOUR_MS, enableSnapshots: false, ...options });
}

function fire(breaker: Opossum): Operation {
  return () => breaker.fire();
}

function sampling(): cockatiel.CircuitBreakerPolicy {
  const breaker = new cockatiel.SamplingBreaker({ threshold: 0.5, duration: 10_000, minimumRps: 1 });
  return cockatiel.circuitBreaker(cockatiel.handleAll, { halfOpenAfter: HOUR_MS, breaker });
}

/** Like ours, it rejects at the timeout, and aborts nothing after a success. */
function timeout(): cockatiel.TimeoutPolicy {
  return cockatiel.timeout(10_000, { strategy: cockatiel.TimeoutStrategy.Aggressive, abortOnReturn: false });
}

/** A service with nestjs-resilience's decorator, on the Nest 10 and RxJS that are installed beside it. */
async function resilience(kind: 'promise' | 'observable'): Promise<Operation> {
  const load = createRequire(resolve('bench/calls/resilience/package.json'));
  load('reflect-metadata');
  const { CircuitBreakerStrategy, ResilienceModule, UseResilience, UseResilienceObservable } =
    load('nestjs-resilience');
  const { firstValueFrom, of } = load('rxjs');
  const strategy = new CircuitBreakerStrategy({ timeoutInMilliseconds: 10_000 });
  class Service {
    @UseResilience(strategy)
    async promise(): Promise<number> {
      return 1;
    }

    @UseResilienceObservable(strategy)
    observable(): unknown {
      return of(1);
    }
  }
  class Root {}
  load('@nestjs/common').Module({ imports: [ResilienceModule.forRoot({})], providers: [Service] })(Root);
  const app = await load('@nestjs/core').NestFactory.createApplicationContext(Root, { logger: false });
  const service: Service = app.get(Service);
  return kind === 'promise' ? () => service.promise() : () => firstValueFrom(service.observable());
}

export const peerCases: Record<string, Case> = {
  opossum: () => fire(opossum(work)),
  'opossum, no timeout': () => fire(opossum(work, { timeout: false })),
  'opossum, fallback': () => fire(opossum(work).fallback(() => 0)),
  'opossum, not found'() {
    const breaker = opossum(notFound, { errorFilter: (error) => error.status === 404 });
    return () => breaker.fire().catch(ignore);
  },
  'opossum, fails and falls back': () =>
    fire(opossum(reset, { volumeThreshold: 1e9, rollingPercentilesEnabled: false }).fallback(() => 0)),
  'opossum, capacity': () => fire(opossum(work, { capacity: 100_000 })),
  'opossum, 10 breakers': () => rotate(times(10, () => fire(opossum(work)))),
  'opossum, 200 breakers': () => rotate(times(200, () => fire(opossum(work)))),
  'opossum, 10,000 breakers': () => rotate(times(10_000, () => fire(opossum(work)))),
  'opossum, mixed timeouts': () => rotate(times(100, (index) => fire(opossum(work, { timeout: 5000 + index * 37 })))),
  'opossum, open'() {
    const breaker = opossum(work);
    breaker.open();
    return withBreaks(() => breaker.fire().catch(ignore));
  },
  'cockatiel, sampling'() {
    const policy = sampling();
    return () => policy.execute(work);
  },
  'cockatiel, timeout'() {
    const policy = cockatiel.wrap(sampling(), timeout());
    const useSignal = async ({ signal }: { signal: AbortSignal }): Promise<boolean> => signal.aborted;
    return () => policy.execute(useSignal);
  },
  'cockatiel, retry, timeout and fallback'() {
    const { fallback, handleAll, retry, wrap } = cockatiel;
    const policy = wrap(fallback(handleAll, 0), retry(handleAll, { maxAttempts: 2 }), sampling(), timeout());
    return () => policy.execute(work);
  },
  async 'cockatiel, open'() {
    const policy = sampling();
    while (policy.state !== cockatiel.CircuitState.Open) await policy.execute(fail).catch(ignore);
    return withBreaks(() => policy.execute(work).catch(ignore));
  },
  'nestjs-resilience, Promise': () => resilience('promise'),
  'nestjs-resilience, Observable': () => resilience('observable'),
};
