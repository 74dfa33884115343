import { Injectable } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreaker, CircuitBreakerModule, CircuitBreakerRegistry, Signal, type Breaker } from 'nestjs-firebreak';

export type Send = () => Promise<void>;
type Methods = Record<string, (send: Send) => Promise<void>>;

/** A Nest app with one default breaker, and a method of each name that takes the signal and runs what it is given. */
export async function methodsWithSignal(
  names: readonly string[],
): Promise<{ breaker: Breaker; methods: Methods; close(): Promise<void> }> {
  class Client {}
  for (const name of names) {
    const descriptor = {
      value: async (send: Send, _signal?: AbortSignal) => send(),
      configurable: true,
      writable: true,
    };
    Object.defineProperty(Client.prototype, name, descriptor);
    Signal()(Client.prototype, name, 1);
    const decorated = Reflect.decorate([CircuitBreaker('api') as MethodDecorator], Client.prototype, name, descriptor);
    Object.defineProperty(Client.prototype, name, decorated);
  }
  Injectable()(Client);
  const imports = [CircuitBreakerModule.forRoot({ breakers: { api: {} }, logger: false })];
  const app = await NestFactory.createApplicationContext(
    { module: class App {}, imports, providers: [Client] },
    { logger: false, abortOnError: false },
  );
  return {
    breaker: app.get(CircuitBreakerRegistry).get('api'),
    methods: app.get<Methods>(Client),
    close: () => app.close(),
  };
}
