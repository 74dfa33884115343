import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Controller, Get } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { CircuitBreakerHealthIndicator } from 'nestjs-firebreak/terminus';
import { compile, registryOf, root, serve } from '../../../../test/nest/support.js';
import { deferred, outcomeOf, pass, play } from '../../../../test/support/calls.js';

const defaults = { trip: { consecutiveFailures: 1 }, openFor: '10s', recovery: 'immediate' };

function metadata(api) {
  return {
    imports: [root({ defaults, breakers: { api, other: {} } }), TerminusModule.forRoot({ logger: false })],
    providers: [CircuitBreakerHealthIndicator],
  };
}

async function start(api) {
  const app = await compile(metadata(api));
  jest.useFakeTimers();
  const health = (options?) => app.get(CircuitBreakerHealthIndicator).isHealthy('breakers', options).breakers;
  return { api: registryOf(app).get('api'), health, status: (options?) => health(options).status };
}

afterEach(() => void jest.useRealTimers());

it('is up while all is closed, and degraded while a breaker is not', async () => {
  const { api, health, status } = await start({});
  expect(health()).toEqual({ status: 'up', breakers: { api: { state: 'closed' }, other: { state: 'closed' } } });
  await play(api, 'F');
  expect(health()).toMatchObject({ status: 'degraded', breakers: { api: { state: 'open' } } });
  await pass(10_000);
  expect(status()).toBe('degraded');
  await play(api, 'S');
  expect(status()).toBe('up');
});

it('is down while a critical breaker refuses every call, and comes back with no traffic', async () => {
  const { api, status } = await start({ critical: true });
  await play(api, 'F');
  expect(status()).toBe('down');
  await pass(10_000);
  expect([status(), status(), api.snapshot().probes]).toEqual(['degraded', 'degraded', 0]);
});

it('is down while the only probe is out', async () => {
  const { api, status } = await start({ critical: true });
  await play(api, 'F');
  await pass(10_000);
  const work = deferred();
  const probe = api.execute(() => work.promise);
  expect(status()).toBe('down');
  work.resolve('ok');
  await probe;
  expect(status()).toBe('up');
});

it('counts downAfter from the trip, across failed probes, and afresh in the next outage', async () => {
  const { api, status } = await start({ critical: true });
  await play(api, 'F');
  await pass(10_000);
  await play(api, 'F');
  await pass(4999);
  expect(status({ downAfter: '15s' })).toBe('degraded');
  await pass(1);
  expect(status({ downAfter: '15s' })).toBe('down');
  await pass(5000);
  await play(api, 'S F');
  expect(status({ downAfter: '15s' })).toBe('degraded');
});

it.each([[{}], [{ targets: ['a', 'b'] }]])('follows overrides, with %j', async (options) => {
  const { api, status } = await start({ critical: true, ...options });
  api.forceOpen();
  expect([status(), status({ downAfter: '1s' })]).toEqual(['down', 'degraded']);
  api.forceClosed();
  expect(status()).toBe('degraded');
  api.reset();
  expect(status()).toBe('up');
});

it('is not down while any key is admitted', async () => {
  const { api, health, status } = await start({ critical: true });
  await play(api.forKey('good'), 'S');
  await play(api.forKey('bad'), 'F');
  expect(health()).toMatchObject({ status: 'degraded', breakers: { api: { state: 'closed', notClosed: 1 } } });
  await play(api, 'F');
  expect(status()).toBe('degraded');
});

it('is down for a pool only once every target is open', async () => {
  const { api, status } = await start({ critical: true, targets: ['a', 'b'] });
  await play(api, 'F');
  expect(status()).toBe('degraded');
  await play(api, 'F');
  expect(status()).toBe('down');
});

it('is never down for observeOnly', async () => {
  const { api, status } = await start({ critical: true, observeOnly: true });
  await play(api, 'F');
  expect([api.state, status()]).toEqual(['open', 'degraded']);
});

it('looks only at the named breakers, and refuses faulty options', async () => {
  const { api, health } = await start({ critical: true });
  await play(api, 'F');
  expect(health({ only: ['other'] })).toEqual({ status: 'up', breakers: { other: { state: 'closed' } } });
  expect(() => health({ only: ['apo'] })).toThrow('Did you mean "api"?');
  expect(() => health({ downAfter: -1 })).toThrow('downAfter is -1');
});

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])('on %s', (_, Adapter) => {
  @Controller('health')
  class Health {
    constructor(
      private readonly health: HealthCheckService,
      private readonly breakers: CircuitBreakerHealthIndicator,
    ) {}

    @Get()
    @HealthCheck()
    check() {
      return this.health.check([() => this.breakers.isHealthy('circuitBreakers')]);
    }
  }

  it('/health answers 200 when degraded and 503 when down, with no error text, URL or key', async () => {
    const api = { critical: true, openFor: '1h', targets: ['https://secret-1', 'https://secret-2'] };
    const { request, registry } = await serve({ ...metadata(api), controllers: [Health] }, new Adapter());
    const fail = (breaker) => outcomeOf(breaker.execute(() => Promise.reject(new Error('secret'))));
    await fail(registry.get('other').forKey('secret'));
    for (const [code, status] of [
      [200, 'degraded'],
      [503, 'down'],
    ]) {
      await fail(registry.get('api'));
      const response = await request('/health');
      const body = await response.text();
      expect([response.status, JSON.parse(body).details.circuitBreakers.status]).toEqual([code, status]);
      expect(body).not.toContain('secret');
    }
  });
});
