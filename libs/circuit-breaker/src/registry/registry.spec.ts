import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { Controller, Get, Injectable, UseInterceptors } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import {
  CircuitBreaker,
  CircuitBreakerInterceptor,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
} from 'nestjs-firebreak';
import { deferred, never, outcomeOf, pass, play } from '../../../../test/support/calls.js';

const registryWith = (options) => new CircuitBreakerRegistry({ ...options, logger: false });

/** The timeout that a call through the breaker really gets. */
async function timeoutOf(breaker) {
  const call = outcomeOf(breaker.execute(never));
  await pass(60_000);
  return (await call).timeoutMs;
}

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

describe('update', () => {
  it('changes the given options, and keeps the others and earlier updates', async () => {
    const registry = registryWith({ breakers: { a: { trip: { consecutiveFailures: 2 } } } });
    registry.update('a', { timeout: '1s' });
    const breaker = registry.update('a', { openFor: '1h', timeout: undefined });
    expect(await timeoutOf(breaker)).toBe(1000);
    await play(breaker, 'F');
    expect(breaker.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 3_600_000 });
  });

  it('lets a call in flight finish under the options that it began with', async () => {
    const registry = registryWith({ breakers: { a: { timeout: '5s' } } });
    const work = deferred();
    const call = registry.get('a').execute(() => work.promise);
    registry.update('a', { timeout: '1s', window: { calls: 20 }, bulkhead: { maxConcurrent: 1 } });
    await pass(4000);
    work.resolve('ok');
    expect(await call).toBe('ok');
    expect(registry.get('a').snapshot()).toMatchObject({ inFlight: 0, totals: { successes: 1 } });
  });

  it('applies nothing of a faulty change, and suggests the nearest name', async () => {
    const registry = registryWith({ breakers: { payments: { timeout: '5s' } } });
    expect(() => registry.update('payments', { timeout: '1s', probes: 0 })).toThrow('probes is 0');
    expect(() => registry.update('payments', { timeout: '1s', hedge: { after: '2s' } })).toThrow('hedge.after');
    expect(() => registry.update('paymnts', {})).toThrow('Did you mean "payments"?');
    expect(await timeoutOf(registry.get('payments'))).toBe(5000);
  });
});

it('registers and updates a breaker, and notes a use, without walking over the others', () => {
  const registry = registryWith({ breakers: { shared: {} } });
  const problems = { found: [] };
  const others = new Set();
  for (let index = 0; index < 100; index++) {
    registry.register(`b${index}`);
    registry.update(`b${index}`, { probes: 2 });
    registry.catalog.use(
      'shared',
      new Proxy({ user: `user${index}` }, { ownKeys: (use) => (others.add(use), ['user']) }),
      problems,
    );
  }
  const walks = [Symbol.iterator, 'keys', 'values', 'entries', 'forEach'].map((way) => jest.spyOn(Map.prototype, way));
  registry.register('last');
  registry.update('last', { probes: 3 });
  registry.catalog.use('shared', { user: 'last' }, problems);
  const sizes = walks.flatMap((walk) => walk.mock.contexts.map((map) => map.size));
  jest.restoreAllMocks();
  expect(sizes.filter((size) => size >= 100)).toEqual([]);
  expect(others.size).toBe(0);
});

describe('reconfigure', () => {
  it('keeps states, per-key states and overrides', async () => {
    const registry = registryWith({
      defaults: { trip: { consecutiveFailures: 1 } },
      breakers: { a: {}, b: {}, c: {} },
    });
    const circuits = [registry.get('a'), registry.get('b').forKey('k'), registry.get('c')];
    await play(circuits[0], 'F');
    await play(circuits[1], 'F');
    circuits[2].forceClosed();
    registry.reconfigure({ defaults: { trip: { failureRate: '50%' }, window: { calls: 20 } } });
    expect(circuits.map(({ state }) => state)).toEqual(['open', 'open', 'forced-closed']);
  });

  it('applies nothing if any breaker is faulty', async () => {
    const registry = registryWith({ breakers: { a: { timeout: '5s' }, b: {} } });
    expect(() => registry.reconfigure({ breakers: { a: { timeout: '1s' }, c: { probes: 0 } } })).toThrow('"c"');
    expect(registry.list().map(({ name }) => name)).toEqual(['a', 'b']);
    expect(await timeoutOf(registry.get('a'))).toBe(5000);
  });

  it('undoes updates with new breakers, but not with new defaults', async () => {
    const registry = registryWith({ breakers: { a: {} } });
    const breaker = registry.update('a', { timeout: '1s' });
    registry.reconfigure({ defaults: { timeout: '2s' } });
    expect(await timeoutOf(breaker)).toBe(1000);
    registry.reconfigure({ breakers: { a: {} } });
    expect(await timeoutOf(breaker)).toBe(2000);
  });

  it('shows the whole change to a queued call that it lets through', async () => {
    const registry = registryWith({ breakers: { a: { bulkhead: { maxConcurrent: 1, maxQueued: 1 } }, b: {} } });
    void outcomeOf(registry.get('a').execute(never));
    const queued = outcomeOf(registry.get('a').execute(() => registry.get('b').execute(never)));
    registry.reconfigure({ breakers: { a: {}, b: { timeout: '1s' } } });
    await pass(60_000);
    expect(await queued).toMatchObject({ breaker: 'b', timeoutMs: 1000 });
  });

  it('leaves a removed breaker working for whoever holds it, and changes it again once it is back', async () => {
    const registry = registryWith({ breakers: { a: {} } });
    const held = registry.get('a');
    held.forceOpen();
    registry.reconfigure({ breakers: {} });
    expect(registry.has('a')).toBe(false);
    expect(await held.execute(async () => 'ok')).toBe('ok');
    registry.reconfigure({ breakers: { a: { timeout: '1s' } } });
    expect(await timeoutOf(held)).toBe(1000);
  });

  it('refuses a change that breaks a decorator or an interceptor', async () => {
    @Injectable()
    class Quotes {
      @CircuitBreaker('a', { hedge: { after: '2s' } })
      async get() {}
    }
    @Controller()
    class Pages {
      @Get('one')
      @UseInterceptors(CircuitBreakerInterceptor('b', { hedge: { after: '2s' } }))
      one() {}
      @Get('two')
      @UseInterceptors(CircuitBreakerInterceptor('b'))
      two() {}
    }
    const imports = [CircuitBreakerModule.forRoot({ breakers: { a: {}, b: {} } })];
    const app = await Test.createTestingModule({ imports, providers: [Quotes], controllers: [Pages] }).compile();
    const registry = app.get(CircuitBreakerRegistry);
    expect(() => registry.reconfigure({ breakers: { b: {} } })).toThrow('"a" cannot be removed: Quotes.get uses it');
    expect(() => registry.update('a', { timeout: '1s' })).toThrow(/in Quotes.get: hedge.after/);
    expect(() => registry.update('b', { timeout: '1s' })).toThrow(/in CircuitBreakerInterceptor.*hedge.after/);
    await app.close();
  });
});

describe('register', () => {
  it('adds a breaker that follows the defaults and outlives a reconfigure', async () => {
    const registry = registryWith({ defaults: { timeout: '1s' } });
    const breaker = registry.register('a');
    expect(await timeoutOf(breaker)).toBe(1000);
    registry.reconfigure({ defaults: { timeout: '2s' }, breakers: {} });
    expect(registry.get('a')).toBe(breaker);
    expect(await timeoutOf(breaker)).toBe(2000);
  });

  it('refuses a taken name, an empty one and faulty options, and adds nothing', () => {
    const registry = registryWith({ breakers: { a: {} } });
    expect(() => registry.register('a')).toThrow('defined twice');
    expect(() => registry.register(' ')).toThrow('cannot be empty');
    expect(() => registry.register('b', { timeout: -1 })).toThrow('timeout is -1');
    expect(registry.list().map(({ name }) => name)).toEqual(['a']);
  });
});
