import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { BulkheadFullError, CircuitBreakerRegistry, RateLimitedError } from 'nestjs-firebreak';
import { breakerWith, deferred, never, outcomeOf, pass } from '../../../../test/support/calls.js';
import { pool } from '../../../../test/support/pool.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const call = (breaker, key, work = async () => 'ok') => outcomeOf(breaker.forKey(key).execute(work));

describe('bulkhead.perKey', () => {
  it('gives each key its own slots and queue', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1, maxQueued: 1, perKey: true } });
    const running = deferred();
    void call(breaker, 'a', () => running.promise);
    const queued = call(breaker, 'a');
    expect(await call(breaker, 'a')).toBeInstanceOf(BulkheadFullError);
    expect(await call(breaker, 'b')).toBe('ok');
    running.resolve('done');
    await pass(0);
    expect(await queued).toBe('ok');
  });

  it('keeps a key whose timed-out work still holds a slot, while idle keys can be dropped', async () => {
    const breaker = breakerWith({ timeout: 10, maxKeys: 2, bulkhead: { maxConcurrent: 1, perKey: true } });
    const running = deferred();
    await Promise.all([call(breaker, 'a', () => running.promise), pass(10)]);
    for (const key of 'bcd') await call(breaker, key);
    expect(await call(breaker, 'a')).toBeInstanceOf(BulkheadFullError);

    // Once the work has stopped, the key is dropped like any other, and starts afresh.
    running.resolve('late');
    await pass(0);
    for (const key of 'efg') await call(breaker, key);
    expect(breaker.forKey('a').snapshot().totals.timeouts).toBe(0);
  });

  it('is off by default, and can be switched on while the app runs', async () => {
    const registry = new CircuitBreakerRegistry({ logger: false });
    const breaker = registry.register('test', { bulkhead: { maxConcurrent: 1 } });
    void call(breaker, 'a', never);
    expect(await call(breaker, 'b')).toBeInstanceOf(BulkheadFullError);
    registry.update('test', { bulkhead: { perKey: true } });
    expect(await call(breaker, 'b')).toBe('ok');
  });

  it("passes over a pool's full target, and refuses when all are full", async () => {
    const options = { strategy: 'ordered', bulkhead: { maxConcurrent: 1, perKey: true } };
    const { call, seen } = pool(options, { a: never, b: never, c: never });
    for (let made = 0; made < 3; made++) void call();
    expect(await call()).toBeInstanceOf(BulkheadFullError);
    expect(seen).toEqual(['a', 'b', 'c']);
  });
});

describe('rateLimit.perKey', () => {
  it('gives each key its own quota, which comes back with time', async () => {
    const breaker = breakerWith({ rateLimit: { limit: 1, per: '1s', perKey: true } });
    expect([await call(breaker, 'a'), await call(breaker, 'b')]).toEqual(['ok', 'ok']);
    expect(await call(breaker, 'a')).toBeInstanceOf(RateLimitedError);
    await pass(1000);
    expect(await call(breaker, 'a')).toBe('ok');
  });

  it('is off by default', async () => {
    const breaker = breakerWith({ rateLimit: { limit: 1 } });
    await call(breaker, 'a');
    expect(await call(breaker, 'b')).toBeInstanceOf(RateLimitedError);
  });

  it("passes over a pool's target that has used its quota, and refuses when all have", async () => {
    const { call, route } = pool({ strategy: 'ordered', rateLimit: { limit: 2, per: '1m', perKey: true } });
    expect(await route(6)).toBe('aabbcc');
    expect(await call()).toBeInstanceOf(RateLimitedError);
  });
});
