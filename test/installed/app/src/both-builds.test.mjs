// An ESM app may use a CommonJS library that uses this package too, and the other way round.
import 'reflect-metadata';
import { Injectable, Module } from '@nestjs/common';
import * as esm from 'nestjs-firebreak';
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import { serve } from '../dist/serve.js';

const require = createRequire(import.meta.url);
const cjs = require('nestjs-firebreak');

test('both builds of every entry point export the same names', async () => {
  assert.notEqual(esm.CircuitBreaker, cjs.CircuitBreaker);
  const { exports } = require('nestjs-firebreak/package.json');
  for (const path of Object.keys(exports).filter((path) => exports[path].import)) {
    const name = path.replace('.', 'nestjs-firebreak');
    assert.deepEqual(Object.keys(require(name)).sort(), Object.keys(await import(name)), name);
  }
});

for (const [title, host, guest] of [
  ['the CommonJS decorators work in an app on the ESM module', esm, cjs],
  ['the ESM decorators work in an app on the CommonJS module', cjs, esm],
]) {
  test(title, async (t) => {
    class Stock {
      constructor(breaker, registry) {
        Object.assign(this, { breaker, registry });
      }

      async count() {
        throw new Error('down');
      }
    }
    const method = Object.getOwnPropertyDescriptor(Stock.prototype, 'count');
    const decorators = [guest.CircuitBreaker('stock'), host.Fallback((error) => error)];
    Object.defineProperty(Stock.prototype, 'count', Reflect.decorate(decorators, Stock.prototype, 'count', method));
    Reflect.defineMetadata('design:paramtypes', [Object, guest.CircuitBreakerRegistry], Stock);
    guest.InjectBreaker('stock')(Stock, undefined, 0);
    Injectable()(Stock);

    class AppModule {}
    const feature = { breakers: { stock: { trip: { consecutiveFailures: 1 }, openFor: '1m' } } };
    const imports = [host.CircuitBreakerModule.forRoot(), guest.CircuitBreakerModule.forFeature(feature)];
    Module({ imports, providers: [Stock] })(AppModule);
    const { app } = await serve(t, AppModule);

    const stock = app.get(Stock);
    assert.equal((await stock.count()).message, 'down');
    const refusal = await stock.count();
    assert.ok(refusal instanceof esm.CircuitOpenError && refusal instanceof cjs.CircuitOpenError);
    assert.equal(stock.breaker.state, 'open');
    assert.equal(stock.registry, app.get(host.CircuitBreakerRegistry));
  });
}
