// Compiled and never run. A line after `@ts-expect-error` that compiles is an error too.
import { applyDecorators, Get } from '@nestjs/common';
import { ConfigService } from '@nestjs/config';
import {
  CircuitBreaker,
  CircuitBreakerInterceptor,
  CircuitBreakerModule,
  Fallback,
  InjectBreaker,
  lastGood,
  Signal,
  type Breaker,
} from 'nestjs-firebreak';
import { of, type Observable } from 'rxjs';

const Resilient = (name: string): MethodDecorator => applyDecorators(CircuitBreaker(name), Fallback(), Get());

export class Client {
  readonly region = 'eu';
  @InjectBreaker('api') readonly property!: Breaker;

  constructor(@InjectBreaker('api') readonly parameter: Breaker) {}

  @CircuitBreaker('api', { key: (tenant: string, page: number) => `${tenant}/${page}` })
  @Fallback((_error, tenant: string) => [tenant])
  async typedKey(tenant: string, _page: number, @Signal() _signal?: AbortSignal): Promise<string[]> {
    return [tenant];
  }

  @CircuitBreaker({ key: (order) => order.tenant, trip: { failureRate: '50%' } })
  @Fallback(lastGood({ key: (order) => order.tenant, maxAge: '1m' }))
  inferred(order: { tenant: string }) {
    return of(order);
  }

  @CircuitBreaker('api', {
    key(this: Client) {
      return this.region;
    },
    classify({ error }) {
      return this.region === 'eu' && error instanceof RangeError ? 'ignore' : undefined;
    },
    retry: { when: (error) => error instanceof Error },
    ignoreErrors: [RangeError],
  })
  @Fallback(
    function (this: Client) {
      return of(this.region);
    },
    { when: (error) => error instanceof Error },
  )
  withThis(): Observable<string> {
    return of(this.region);
  }

  @CircuitBreaker()
  async generic<T>(value: T): Promise<T> {
    return value;
  }

  @CircuitBreaker()
  async *generator(): AsyncGenerator<number> {
    yield 1;
  }

  @CircuitBreaker()
  protected either(isStream: boolean): Promise<number> | Observable<number> {
    return isStream ? of(1) : Promise.resolve(1);
  }

  overloaded(id: string): Promise<string>;
  overloaded(id: number): Promise<number>;
  @CircuitBreaker()
  async overloaded(id: string | number): Promise<string | number> {
    return id;
  }

  @Resilient('api')
  async composed(): Promise<void> {}

  // @ts-expect-error A synchronous method cannot be refused or timed out.
  @CircuitBreaker()
  synchronous(): number {
    return 1;
  }

  // @ts-expect-error Nor can one that returns nothing.
  @CircuitBreaker('api')
  silent(_id: string): void {}

  // @ts-expect-error The same holds for a fallback alone.
  @Fallback()
  list(): string[] {
    return [];
  }

  // @ts-expect-error A method cannot set what belongs to the whole breaker.
  @CircuitBreaker('api', { openFor: '1s' })
  async overreaching(): Promise<void> {}

  // @ts-expect-error A key is text or a number.
  @CircuitBreaker('api', { key: (order: object) => order })
  async objectKey(): Promise<void> {}
}

CircuitBreakerInterceptor('api', { key: (context) => context.getClass().name, timeout: '1s' });

CircuitBreakerModule.forRootAsync({
  inject: [ConfigService],
  useFactory: (config: ConfigService) => ({
    defaults: { timeout: config.get('TIMEOUT'), retry: { attempts: config.get<number>('ATTEMPTS') } },
    breakers: {
      api: {
        trip: { failureRate: config.get<string>('RATE') },
        window: { calls: config.get<string>('CALLS') },
        recovery: config.get<string>('RECOVERY'),
        critical: process.env.CRITICAL,
        targets: config.getOrThrow<string>('TARGETS'),
      },
      other: { recovery: 'immediate' },
    },
  }),
});

// @ts-expect-error A misspelt option.
CircuitBreakerModule.forRoot({ breakers: { api: { timout: '1s' } } });
