import { describe, expect, it, jest } from '@jest/globals';
import { NotFoundException } from '@nestjs/common';
import { BulkheadFullError, CircuitOpenError, type BreakerOptions } from 'nestjs-firebreak';
import { deferred, never, pass } from '../../../../test/support/calls.js';
import { rig, succeed, useFakeTimers, WAYS, WAYS_WITH_SIGNALS, type Way } from '../../../../test/support/ways.js';
import { SILENCE } from './tuning.js';

useFakeTimers();

async function halfOpen(way: Way, options: BreakerOptions = {}) {
  const parts = rig(way, { trip: { failureCount: 3 }, openFor: '1s', recovery: 'immediate', ...options });
  await parts.play('FFF');
  await pass(1000);
  return parts;
}

describe.each(WAYS)('probes through $name', (way) => {
  it.each([1, 3])('runs exactly %i of 1,000 calls, and refuses the rest at once', async (probes) => {
    const { breaker, call } = await halfOpen(way, { probes });
    const work = jest.fn(never);
    const calls = Array.from({ length: 1000 }, () => call(work));
    for (const error of await Promise.all(calls.slice(probes))) expect(error).toMatchObject({ state: 'half-open' });
    expect(work).toHaveBeenCalledTimes(probes);
    expect(breaker.snapshot()).toMatchObject({ probes, inFlight: probes, queued: 0 });
  });

  it('closes only when all have succeeded, and admits no more than are still needed', async () => {
    const { breaker, call, play } = await halfOpen(way, { probes: 3 });
    await play('SS');
    const last = deferred();
    const result = call(() => last.promise);
    expect(await call(succeed)).toBeInstanceOf(CircuitOpenError);
    last.resolve('ok');
    await result;
    expect(breaker.state).toBe('closed');
  });

  it('reopens on one failure whatever minimumCalls is, and then wants all the probes again', async () => {
    const { breaker, play } = await halfOpen(way, { probes: 3, minimumCalls: 100 });
    await play('SSF');
    expect(breaker.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 1000, totals: { opens: 2 } });
    await pass(1000);
    await play('SS');
    expect(breaker.state).toBe('half-open');
  });

  it('reopens when a probe times out', async () => {
    const { breaker, call } = await halfOpen(way, { timeout: '2m' });
    void call(never);
    await pass(119_999);
    expect(breaker.snapshot()).toMatchObject({ state: 'half-open', probes: 1 });
    await pass(1);
    expect(breaker.state).toBe('open');
  });

  it.each([new NotFoundException(), new BulkheadFullError('other')])('frees the slot after %s', async (error) => {
    const { breaker, call } = await halfOpen(way);
    await call(() => Promise.reject(error));
    expect(breaker.snapshot()).toMatchObject({ state: 'half-open', probes: 0 });
    expect(await call(succeed)).toBe('ok');
  });

  it('frees the slot of a probe that its own rate limit refuses', async () => {
    const { breaker, call } = await halfOpen(way, { rateLimit: { limit: 3, per: '1m' } });
    expect(await call(succeed)).toMatchObject({ code: 'RATE_LIMITED' });
    expect(breaker.snapshot()).toMatchObject({ state: 'half-open', probes: 0 });
  });

  it.each([
    ['resolve', 'closed'],
    ['reject', 'open'],
  ] as const)('frees the slot in the end with no timeout, and a later %s still leaves it %s', async (end, state) => {
    const { breaker, call } = await halfOpen(way, { timeout: false });
    const slow = deferred();
    const result = call(() => slow.promise);
    await pass(SILENCE.longestMs - 1);
    expect(await call(succeed)).toBeInstanceOf(CircuitOpenError);
    await pass(1);
    void call(never);
    expect(breaker.snapshot()).toMatchObject({ probes: 1, inFlight: 2 });
    slow[end]('late');
    await result;
    expect(breaker.state).toBe(state);
  });

  it('does not count a probe of an earlier half-open period', async () => {
    const { breaker, call, play } = await halfOpen(way, { probes: 2 });
    const slow = deferred();
    const result = call(() => slow.promise);
    await play('F');
    await pass(1000);
    await play('S');
    slow.resolve('late');
    await result;
    expect(breaker.snapshot()).toMatchObject({ state: 'half-open', probes: 0 });
  });

  describe.each(WAYS)('that call $name on the same breaker', (innerWay) => {
    it.each(['immediate', 'adaptive'] as const)('recover (%s), also with a bulkhead of one', async (recovery) => {
      const { registry, breaker, call } = await halfOpen(way, {
        recovery,
        bulkhead: { maxConcurrent: 1, maxQueued: 1 },
      });
      const inner = innerWay.bind(registry, 'test');
      const nested = async () => [await inner(succeed), await inner(() => inner(succeed))];
      for (let calls = 0; calls < 100 && breaker.state !== 'closed'; calls++) {
        expect(await call(nested)).toEqual(['ok', 'ok']);
        await pass(1000);
      }
      expect(breaker.state).toBe('closed');
      expect(await call(nested)).toEqual(['ok', 'ok']);
    });
  });

  it('gives no pass to a call that an ended probe left behind', async () => {
    const { call } = await halfOpen(way);
    const later = deferred();
    let straggler!: Promise<unknown>;
    await call(() => {
      straggler = later.promise.then(() => call(succeed));
      return Promise.reject(new NotFoundException());
    });
    void call(never);
    later.resolve(undefined);
    expect(await straggler).toBeInstanceOf(CircuitOpenError);
  });
});

it.each(WAYS_WITH_SIGNALS)('frees the slot of a probe through $name that is cancelled', async (way) => {
  const { breaker, call } = await halfOpen(way);
  const caller = new AbortController();
  const result = call(never, caller.signal);
  caller.abort('left');
  expect(await result).toBe('left');
  expect(breaker.snapshot()).toMatchObject({ state: 'half-open', probes: 0 });
  expect(await call(succeed)).toBe('ok');
});
