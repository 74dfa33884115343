import { expect, it } from '@jest/globals';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreaker, CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-firebreak';

@Injectable()
class Quotes {
  @CircuitBreaker()
  async get() {
    return 1;
  }
}

@Module({ imports: [CircuitBreakerModule.forRoot()], providers: [Quotes] })
class AppModule {}

it('has one breaker for a method when an instrument puts every provider behind a proxy', async () => {
  const instanceDecorator = (instance) =>
    typeof instance === 'object' && instance !== null && !(instance instanceof Map)
      ? new Proxy(instance, {})
      : instance;
  const app = await NestFactory.createApplicationContext(AppModule, {
    logger: false,
    instrument: { instanceDecorator },
  });
  const registry = app.get(CircuitBreakerRegistry);

  await app.get(Quotes).get();
  await registry.attach(new Quotes()).get();
  await new Quotes().get();

  expect(registry.list().map((breaker) => [breaker.name, breaker.snapshot().totals.successes])).toEqual([
    ['Quotes.get', 3],
  ]);
  await app.close();
});
