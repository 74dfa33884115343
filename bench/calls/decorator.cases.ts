// Decorated methods of providers in a real Nest app.
import { Injectable, Scope, type ModuleMetadata } from '@nestjs/common';
import {
  CircuitBreaker,
  CircuitBreakerRegistry,
  Fallback,
  lastGood,
  Signal,
  Target,
  type BreakerOptions,
} from 'nestjs-firebreak';
import { CircuitBreakerPrometheusModule } from 'nestjs-firebreak/prometheus';
import { firstValueFrom, lastValueFrom, Observable, of, range } from 'rxjs';
import {
  boot,
  distinctClass,
  fail,
  ignore,
  notFound,
  readAll,
  reset,
  rotate,
  times,
  withBreaks,
  type Case,
  type Operation,
} from './case.js';

@Injectable()
class Service {
  @CircuitBreaker('bench')
  async plain(): Promise<number> {
    return 1;
  }

  @CircuitBreaker({ deadline: '10s' })
  outer(): Promise<number> {
    return this.plain();
  }

  @CircuitBreaker('bench')
  @Fallback(() => 0)
  async withFallback(): Promise<number> {
    return 1;
  }

  @CircuitBreaker('bench')
  @Fallback(lastGood({ key: (id: number) => id, maxAge: '1m' }))
  async remembered(id: number): Promise<object> {
    return { id, name: 'A product', tags: ['a', 'b'] };
  }

  @CircuitBreaker('bench')
  async withSignal(@Signal() signal?: AbortSignal): Promise<boolean> {
    return signal!.aborted;
  }

  @CircuitBreaker('bench')
  async pooled(@Target() target?: string): Promise<string> {
    return target!;
  }

  @CircuitBreaker('bench')
  observable(): Observable<number> {
    return of(1);
  }

  @CircuitBreaker('bench')
  longObservable(): Observable<number> {
    return range(1000);
  }

  @CircuitBreaker('bench')
  async *generator(count: number): AsyncGenerator<number> {
    for (let value = 0; value < count; value++) yield value;
  }

  @CircuitBreaker('bench')
  missing(): Promise<number> {
    return notFound();
  }

  @CircuitBreaker('bench')
  @Fallback(() => 0)
  failing(): Promise<number> {
    return reset();
  }
}

@Injectable()
class KeyedService {
  @CircuitBreaker('bench', { key: (tenant: string) => tenant })
  async keyed(tenant: string): Promise<string> {
    return tenant;
  }
}

function decorated(options: BreakerOptions, use: (service: Service) => Operation, more: ModuleMetadata = {}): Case {
  return async () =>
    use((await boot({ ...more, providers: [Service] }, { breakers: { bench: options } })).get(Service));
}

function plain(options: BreakerOptions, more?: ModuleMetadata): Case {
  return decorated(options, (service) => () => service.plain(), more);
}

function keyed(count: number, options: BreakerOptions = {}): Case {
  const tenants = times(count, (index) => `tenant-${index}`);
  return async () => {
    const service = (await boot({ providers: [KeyedService] }, { breakers: { bench: options } })).get(KeyedService);
    return (index) => service.keyed(tenants[index % count]!);
  };
}

function pool(count: number, options: BreakerOptions = {}): Case {
  return decorated(
    { ...options, targets: times(count, (index) => `instance-${index}`) },
    (service) => () => service.pooled(),
  );
}

export const decoratorCases: Record<string, Case> = {
  defaults: plain({}),
  'timeout set': plain({ timeout: '10s' }),
  'retry and fallback': decorated(
    { timeout: '10s', retry: { attempts: 3 } },
    (service) => () => service.withFallback(),
  ),
  signal: decorated({}, (service) => () => service.withSignal()),
  observable: decorated({}, (service) => () => firstValueFrom(service.observable())),
  'long observable': decorated({}, (service) => () => lastValueFrom(service.longObservable())),
  generator: decorated({}, (service) => () => readAll(service.generator(1))),
  'long generator': decorated({}, (service) => () => readAll(service.generator(1000))),
  'not found': decorated({}, (service) => () => service.missing().catch(ignore)),
  'fails and falls back': decorated(
    { trip: { failureCount: 1e6 }, window: '1s' },
    (service) => () => service.failing(),
  ),
  trial: plain({ observeOnly: true }),
  detached: plain({ detached: true }),
  hedge: plain({ hedge: { after: '1s' } }),
  'rate limit': plain({ rateLimit: { limit: 1e6, per: '100ms' } }),
  lastGood: decorated({}, (service) => (index) => service.remembered(index % 100)),
  'window of 1 s': plain({ trip: { failureRate: '50%' }, window: '1s' }),
  'window of 1 h': plain({ trip: { failureRate: '50%' }, window: '1h' }),
  'window of 10 calls': plain({ trip: { failureRate: '50%' }, window: { calls: 10 } }),
  'window of 100,000 calls': plain({ trip: { failureRate: '50%' }, window: { calls: 100_000 } }),
  bulkhead: plain({ timeout: '10s', bulkhead: { maxConcurrent: 100, maxQueued: 100_000 } }),
  'bulkhead for each key': () => keyed(100, { bulkhead: { maxConcurrent: 10_000, perKey: true } })(),
  deadline: plain({ deadline: '10s' }),
  'inside a deadline': decorated({}, (service) => () => service.outer()),
  waitWhileOpen: plain({ waitWhileOpen: '1m' }),
  idleTimeout: decorated({ idleTimeout: '10s' }, (service) => () => firstValueFrom(service.observable())),
  'ordered targets': () => pool(1000, { strategy: 'ordered' })(),
  metrics: () => plain({}, { imports: [CircuitBreakerPrometheusModule] })(),
  '10 keys': () => keyed(10)(),
  '10,000 keys': () => keyed(10_000)(),
  '3 targets': () => pool(3)(),
  '1,000 targets': () => pool(1000)(),
  async open() {
    const app = await boot({ providers: [Service] }, { breakers: { bench: { openFor: '1h' } } });
    const [breaker, service] = [app.get(CircuitBreakerRegistry).get('bench'), app.get(Service)];
    while (breaker.state !== 'open') await breaker.execute(fail).catch(ignore);
    return withBreaks(() => service.plain().catch(ignore));
  },
  async 'request-scoped'() {
    @Injectable({ scope: Scope.REQUEST })
    class Scoped {
      @CircuitBreaker()
      async call(): Promise<number> {
        return 1;
      }
    }
    const app = await boot({ providers: [Scoped] });
    return async () => (await app.resolve(Scoped)).call();
  },
  async '200 classes'() {
    const providers = times(200, (index) => distinctClass(index, CircuitBreaker() as MethodDecorator));
    const app = await boot({ providers });
    return rotate(providers.map((type) => app.get(type)).map((service) => () => service.call()));
  },
};
