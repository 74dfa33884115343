import { Injectable, Module } from '@nestjs/common';
import { Redis } from 'ioredis';
import { CircuitBreaker, CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-firebreak';
import { CircuitBreakerDashboardModule } from 'nestjs-firebreak/dashboard';
import { rulesFile } from 'nestjs-firebreak/file';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { CircuitBreakerOtelModule } from 'nestjs-firebreak/otel';
import { CircuitBreakerPrometheusModule } from 'nestjs-firebreak/prometheus';
import { redisState } from 'nestjs-firebreak/redis';
import { CircuitBreakerTester, CircuitBreakerTestingModule } from 'nestjs-firebreak/testing';
import { equal, match, ok, rejects } from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { test } from 'node:test';
import { serve } from './serve.js';

@Injectable()
class Stock {
  @CircuitBreaker('stock')
  async count(): Promise<number> {
    return 1;
  }
}

test('an app that uses every subpath boots, trips, reports it and closes', async (t) => {
  // A Redis that never answers, which must not hold an app up. The services tests use a real one.
  const silent = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  const redis = new Redis((silent.address() as AddressInfo).port, '127.0.0.1').on('error', () => {});
  t.after(() => {
    redis.disconnect();
    silent.close();
  });
  writeFileSync('rules.yaml', 'breakers:\n  stock: { trip: { consecutiveFailures: 1 }, openFor: 1m }\n');

  @Module({
    imports: [
      CircuitBreakerModule.forRoot({
        rules: rulesFile('rules.yaml'),
        sharedState: redisState(redis, { prefix: 'installed' }),
      }),
      CircuitBreakerDashboardModule.forRoot({ path: 'breakers', public: true }),
      CircuitBreakerPrometheusModule.forRoot({ path: 'metrics' }),
      CircuitBreakerOtelModule.forRoot(),
      CircuitBreakerHttpModule.forRoot(),
      CircuitBreakerTestingModule,
    ],
    providers: [Stock],
  })
  class AppModule {}
  const { app, get } = await serve(t, AppModule);

  app.get(CircuitBreakerTester).injectErrors('stock');
  await rejects(app.get(Stock).count());
  const { state, fleet } = app.get(CircuitBreakerRegistry).get('stock').snapshot();
  equal(state, 'open');
  equal(fleet?.connected, false);
  match((await get('/metrics')).text, /breaker="stock".*state="open".* 1$/m);
  match((await get('/breakers/api/breakers')).text, /"stock"/);

  // This app has no axios, which the module must not need.
  const answer = await app.get(CircuitBreakerHttp).fetch(`${await app.getUrl()}/metrics`);
  match(await answer.text(), /breaker="http"/);
  equal(app.get(CircuitBreakerRegistry).get('http').snapshot().totals.successes, 1);

  const page = await get('/breakers');
  const assets = Array.from(page.text.matchAll(/(?:src|href)="([^":]+)"/g), ([, address]) => address);
  ok(assets.length > 0, page.text);
  for (const asset of assets) equal((await get(new URL(asset, 'http://app/breakers').pathname)).status, 200, asset);
});
