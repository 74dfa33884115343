import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import fc from 'fast-check';
import { BulkheadFullError, CircuitBreakerRegistry, CircuitOpenError, RateLimitedError } from 'nestjs-firebreak';
import { firstValueFrom, of } from 'rxjs';
import { breakerWith, deferred, outcomeOf, pass } from '../../../../test/support/calls.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

/** `left` lists when each call reached the dependency. */
function callsOn(breaker) {
  const start = performance.now();
  const left: number[] = [];
  const call = (options = {}, work: () => unknown = () => 'ok') =>
    outcomeOf(breaker.execute(async () => (left.push(performance.now() - start), work()), options));
  const burst = (calls: number) => Promise.all(Array.from({ length: calls }, () => call()));
  return { left, call, burst };
}

function updatable(options) {
  const registry = new CircuitBreakerRegistry({ logger: false });
  const breaker = registry.register('api', options);
  return { registry, breaker, update: (changes) => registry.update('api', changes), ...callsOn(breaker) };
}

const limited = (retryAfterMs: number) => expect.objectContaining({ code: 'RATE_LIMITED', retryAfterMs });

describe('rateLimit', () => {
  it('lets exactly `limit` calls leave in a second, and says when the next may', async () => {
    const breaker = breakerWith({ rateLimit: { limit: 2 } });
    const { call, burst } = callsOn(breaker);
    expect(await burst(3)).toEqual(['ok', 'ok', limited(1000)]);
    await pass(999);
    expect(await call()).toEqual(limited(1));
    expect(await call()).toBeInstanceOf(RateLimitedError);
    await pass(1);
    expect(await burst(3)).toEqual(['ok', 'ok', limited(1000)]);
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { failures: 0 }, totals: { rejected: 4 } });
    expect(jest.getTimerCount()).toBe(0);
  });

  it("frees each call's share of the quota one span after that call", async () => {
    const { call, burst } = callsOn(breakerWith({ rateLimit: { limit: 3, per: 100 } }));
    await call();
    await pass(60);
    await burst(2);
    await pass(40);
    expect(await burst(2)).toEqual(['ok', limited(60)]);
  });

  it('queues a call whose turn is at most maxWait away, and refuses the others at once', async () => {
    const breaker = breakerWith({ rateLimit: { limit: 2, per: 100, maxWait: 200 } });
    const { left, call, burst } = callsOn(breaker);
    void burst(6);
    expect(await call()).toEqual(limited(300));
    expect(breaker.snapshot().queued).toBe(4);
    await pass(200);
    expect(left).toEqual([0, 0, 100, 100, 200, 200]);
    expect(jest.getTimerCount()).toBe(0);
  });

  it('gives each call in the queue the turn of the earlier call whose share it will take', async () => {
    const { call, burst, left } = callsOn(breakerWith({ rateLimit: { limit: 3, per: 100, maxWait: 85 } }));
    for (const gapMs of [0, 10, 30]) await pass(gapMs).then(() => call());
    const queued = burst(3);
    await pass(100);
    expect(await queued).toEqual(['ok', 'ok', limited(100)]);
    expect(left).toEqual([0, 10, 40, 100, 110]);
  });

  it('serves its queue under fake timers that leave performance.now() alone', async () => {
    jest.useRealTimers();
    jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', 'performance'] });
    const { burst, left } = callsOn(breakerWith({ rateLimit: { limit: 1, per: '1h', maxWait: '3h' }, timeout: false }));
    void burst(3);
    await pass(3_600_010);
    expect(left).toHaveLength(2);
    await pass(3_600_010);
    expect(left).toHaveLength(3);
  });

  it('measures maxWait from the moment of the call', async () => {
    const { left, call } = callsOn(breakerWith({ rateLimit: { limit: 1, per: 100, maxWait: 30 } }));
    await pass(500);
    await call();
    await pass(69);
    expect(await call()).toEqual(limited(31));
    await pass(1);
    void call();
    await pass(30);
    expect(left).toEqual([500, 600]);
  });

  it('gives the turn of a caller who leaves to the next, and keeps no timer for an empty queue', async () => {
    const { left, call } = callsOn(breakerWith({ rateLimit: { limit: 1, per: 100, maxWait: '1s' } }));
    const [first, second] = [new AbortController(), new AbortController()];
    const calls = [call(), call({ signal: first.signal }), call()];
    first.abort('gone');
    expect(await calls[1]).toBe('gone');
    await pass(100);
    void call({ signal: second.signal });
    second.abort();
    expect(jest.getTimerCount()).toBe(0);
    void call();
    await pass(100);
    expect(left).toEqual([0, 100, 200]);
  });

  it('lets no newcomer take the turn of a call that has waited for it', async () => {
    const { call } = callsOn(breakerWith({ rateLimit: { limit: 1, per: 100, maxWait: '1s' } }));
    const order = [];
    setTimeout(() => call({}, () => order.push('newcomer')), 100);
    for (const name of ['first', 'waiting']) void call({}, () => order.push(name));
    await pass(200);
    expect(order).toEqual(['first', 'waiting', 'newcomer']);
  });

  it('serves the rest of its queue when the call that it let through makes another', async () => {
    const { left, call } = callsOn(breakerWith({ rateLimit: { limit: 1, per: 100, maxWait: '1s' } }));
    void call();
    void call({}, () => call());
    await pass(150);
    expect([left, jest.getTimerCount() > 0]).toEqual([[0, 100], true]);
    await pass(50);
    expect([left, jest.getTimerCount()]).toEqual([[0, 100, 200], 0]);
  });

  it('counts every attempt and every key against one quota', async () => {
    const { left, call } = callsOn(breakerWith({ rateLimit: { limit: 2 }, retry: { attempts: 5, delay: 0 } }));
    const down = new Error('down');
    expect(await call({ key: 'a' }, () => Promise.reject(down))).toBe(down);
    expect(await call({ key: 'b' })).toEqual(limited(1000));
    expect(left).toHaveLength(2);
  });

  it('charges nothing for a call that the circuit or the bulkhead refuses', async () => {
    const breaker = breakerWith({ rateLimit: { limit: 3 }, bulkhead: { maxConcurrent: 1 } });
    const { call } = callsOn(breaker);
    breaker.forceOpen();
    expect(await call()).toBeInstanceOf(CircuitOpenError);
    breaker.reset();
    for (let round = 0; round < 3; round++) {
      const refusal = round < 2 ? expect.any(BulkheadFullError) : limited(1000);
      expect(await Promise.all([call(), call(), call()])).toEqual(['ok', refusal, refusal]);
    }
  });

  it('refuses its whole queue at the next turn once the circuit has opened, and charges nothing', async () => {
    const breaker = breakerWith({ rateLimit: { limit: 1, per: 100, maxWait: '1s' } });
    const { left, call, burst } = callsOn(breaker);
    await call();
    const queued = burst(5);
    breaker.forceOpen();
    await pass(100);
    expect(await queued).toEqual(Array(5).fill(expect.any(CircuitOpenError)));
    breaker.reset();
    await call();
    expect(left).toEqual([0, 100]);
  });

  it.each([false, { maxConcurrent: 1 }])(
    'charges once for the call that shows a stream (bulkhead %j)',
    async (bulkhead) => {
      const watch = breakerWith({ rateLimit: { limit: 2 }, bulkhead }).wrap(() => of('ok'));
      const next = () => outcomeOf(firstValueFrom(watch()));
      expect([await next(), await next(), await next()]).toEqual(['ok', 'ok', limited(1000)]);
    },
  );

  it('is kept when a bulkhead lets out at once the calls that it took in slowly', async () => {
    const { left, call } = callsOn(
      breakerWith({ rateLimit: { limit: 1, per: 100 }, bulkhead: { maxConcurrent: 1, maxQueued: 9 } }),
    );
    const slow = deferred();
    void call({}, () => slow.promise);
    for (let queued = 0; queued < 3; queued++) {
      await pass(100);
      void call();
    }
    slow.resolve('at last');
    await pass(1000);
    expect(left).toEqual([0, 300, 400, 500]);
  });

  it('never lets more than `limit` calls into any span, whatever the traffic, and answers every call', async () => {
    const calls = fc.array(fc.record({ gapMs: fc.nat(60), takesMs: fc.nat(150) }), { minLength: 10, maxLength: 30 });
    const bulkhead = fc.constantFrom(false, { maxConcurrent: 1, maxQueued: 9 }, { maxConcurrent: 3, maxQueued: 2 });
    const rateLimit = fc.record({ limit: fc.integer({ min: 1, max: 4 }), per: fc.constant(100), maxWait: fc.nat(300) });
    const keepsQuota = fc.asyncProperty(calls, bulkhead, rateLimit, async (calls, bulkhead, rateLimit) => {
      const breaker = breakerWith({ rateLimit, bulkhead });
      const { left, call } = callsOn(breaker);
      for (const { gapMs, takesMs } of calls) {
        await pass(gapMs);
        void call({}, () => new Promise((resolve) => setTimeout(resolve, takesMs)));
      }
      await pass(5000);
      expect(left.slice(rateLimit.limit).filter((at, index) => at - left[index] < 100)).toEqual([]);
      expect(breaker.snapshot().totals).toMatchObject({ successes: left.length, rejected: calls.length - left.length });
    });
    await fc.assert(keepsQuota, { seed: 4, numRuns: 40 });
  });

  it('remembers the latest calls when the limit changes', async () => {
    const { update, call, burst } = updatable({ rateLimit: { limit: 3, per: 100 } });
    for (let made = 0; made < 4; made++) {
      await pass(40);
      await call();
    }
    update({ rateLimit: { limit: 4 } });
    expect(await burst(2)).toEqual(['ok', limited(20)]);
    update({ rateLimit: { limit: 3 } });
    expect(await call()).toEqual(limited(60));
    update({ rateLimit: { limit: 1 } });
    expect(await call()).toEqual(limited(100));
  });

  it('serves its queue by the new quota after a change, and lets it go when switched off', async () => {
    const { update, left, burst } = updatable({ rateLimit: { limit: 1, per: 100, maxWait: '1s' } });
    void burst(6);
    update({ rateLimit: { limit: 2, per: 50 } });
    await pass(60);
    update({ rateLimit: false });
    await pass(0);
    expect(left).toEqual([0, 0, 50, 50, 60, 60]);
    expect(jest.getTimerCount()).toBe(0);
  });

  it('follows a raised limit behind a bulkhead too', async () => {
    const { update, call, burst } = updatable({ rateLimit: { limit: 1 }, bulkhead: { maxConcurrent: 9 } });
    await call();
    update({ rateLimit: { limit: 3 } });
    expect(await burst(3)).toEqual(['ok', 'ok', limited(1000)]);
  });

  it('under observeOnly refuses nothing, and counts the calls that it would admit for when it is enforced', async () => {
    const { update, call } = updatable({ observeOnly: true, rateLimit: { limit: 1, per: 100 } });
    await call();
    await pass(60);
    expect(await call()).toBe('ok');
    update({ observeOnly: false });
    expect(await call()).toEqual(limited(40));
  });

  it('still serves its queue in turn after the app has closed', async () => {
    const { registry, left, burst } = updatable({ rateLimit: { limit: 1, per: 100, maxWait: '1s' } });
    void burst(3);
    await registry.close();
    await pass(200);
    expect(left).toEqual([0, 100, 200]);
  });

  it('refuses its queue, rather than exceed the quota, when a closed app is about to exit', async () => {
    const { registry, burst } = updatable({ rateLimit: { limit: 1, per: 100, maxWait: '1s' } });
    const calls = burst(3);
    await pass(0);
    const listen = jest.spyOn(process, 'on');
    await registry.close();
    listen.mock.calls.find(([event]) => event === 'beforeExit')[1]();
    listen.mockRestore();
    expect(await calls).toEqual(['ok', expect.any(RateLimitedError), expect.any(RateLimitedError)]);
  });
});
