// The interfaces other than decorators.
import type { CallHandler, ExecutionContext } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { CircuitBreakerInterceptor, CircuitBreakerRegistry, type Breaker, type BreakerOptions } from 'nestjs-firebreak';
import { CircuitBreakerHealthIndicator } from 'nestjs-firebreak/terminus';
import { IncomingMessage, ServerResponse } from 'node:http';
import { Socket } from 'node:net';
import { firstValueFrom, of, type Observable } from 'rxjs';
import { boot, rotate, times, work, type Case, type Operation } from './case.js';

function named(count: number, options: (index: number) => BreakerOptions = () => ({})): Record<string, BreakerOptions> {
  return Object.fromEntries(times(count, (index) => [`breaker-${index}`, options(index)]));
}

function breakers(
  count: number,
  use: (breaker: Breaker) => Operation,
  options?: (index: number) => BreakerOptions,
): Case {
  return () => {
    const operations = new CircuitBreakerRegistry({ breakers: named(count, options) }).list().map(use);
    return count === 1 ? operations[0]! : rotate(operations);
  };
}

function execute(breaker: Breaker): Operation {
  return () => breaker.execute(work);
}

/** Each function given to `wrap` is a kind of its own. */
function kinds(count: number): Case {
  return breakers(1, (breaker) => rotate(times(count, () => breaker.wrap(() => work()))));
}

function health(count: number): Case {
  return async () => {
    const metadata = { imports: [TerminusModule], providers: [CircuitBreakerHealthIndicator] };
    const app = await boot(metadata, { breakers: named(count) });
    const [terminus, indicator] = [app.get(HealthCheckService), app.get(CircuitBreakerHealthIndicator)];
    return () => terminus.check([() => indicator.isHealthy('circuitBreakers')]);
  };
}

export const registryCases: Record<string, Case> = {
  execute: breakers(1, execute),
  'execute with options': breakers(1, (breaker) => () => breaker.execute(work, { timeout: 5000, fallback: () => 0 })),
  'execute with a signal': breakers(1, (breaker) => {
    const { signal } = new AbortController();
    return () => breaker.execute(work, { signal });
  }),
  observe: breakers(1, (breaker) => () => firstValueFrom(breaker.observe(() => of(1)))),
  wrap: breakers(1, (breaker) => breaker.wrap(work)),
  proxy: breakers(1, (breaker) => {
    const client = breaker.proxy({ work }, { methods: ['work'] });
    return () => client.work();
  }),
  '100 kinds': kinds(100),
  '1,000 kinds': kinds(1000),
  '10 breakers': breakers(10, execute),
  '10,000 breakers': breakers(10_000, execute),
  'mixed timeouts': breakers(100, execute, (index) => ({ timeout: 5000 + index * 37 })),
  snapshot: breakers(1, (breaker) => {
    void breaker.execute(work);
    return () => breaker.snapshot();
  }),
  'health, 10 breakers': health(10),
  'health, 10,000 breakers': health(10_000),
  async interceptor() {
    class Controller {
      get(): void {}
    }
    const Interceptor = CircuitBreakerInterceptor('bench');
    const interceptor = (await boot({ providers: [Interceptor] }, { breakers: { bench: {} } })).get(Interceptor);
    const request = new IncomingMessage(new Socket());
    const response = new ServerResponse(request);
    const context = {
      getType: () => 'http',
      getArgs: () => [request, response],
      switchToHttp: () => ({ getRequest: () => request, getResponse: () => response }),
      getClass: () => Controller,
      getHandler: () => Controller.prototype.get,
    } as unknown as ExecutionContext;
    const next: CallHandler = { handle: () => of(1) };
    return () => firstValueFrom(interceptor.intercept(context, next) as Observable<unknown>);
  },
};
