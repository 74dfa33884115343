import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { CircuitBreakerSetupError } from 'nestjs-firebreak';
import { deferred, pass, play } from '../../../../test/support/calls.js';
import { brittle, countOf, pool } from '../../../../test/support/pool.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

describe('a target that returns', () => {
  async function bringBack({ breaker }) {
    await play(breaker.forKey('a'), 'F');
    await pass(1000);
    await play(breaker.forKey('a'), 'S');
  }

  it('gets its share back over 5 s, every time', async () => {
    const running = pool(brittle);
    for (let outage = 0; outage < 2; outage++) {
      await bringBack(running);
      const shares = [];
      for (const waitMs of [0, 2500, 2500, 3_600_000]) {
        await pass(waitMs);
        shares.push(countOf('a', await running.route(300)) / 300);
      }
      // It takes 10%, 55% and then all of its turns.
      expect(shares).toEqual([0.1 / 2.1, 0.55 / 2.55, 1 / 3, 1 / 3].map((share) => expect.closeTo(share, 2)));
    }
  });

  it('is not given all its turns at once because an earlier ramp ended in a quiet hour', async () => {
    const running = pool(brittle);
    await bringBack(running);
    await pass(3_600_000);
    await running.route(90);
    await bringBack(running);
    expect(countOf('a', await running.route(63))).toBeLessThanOrEqual(3);
  });

  it('takes every call that no other target can', async () => {
    const running = pool(brittle);
    await bringBack(running);
    for (const other of ['b', 'c']) running.breaker.forKey(other).forceOpen();
    expect(await running.route(5)).toBe('aaaaa');
  });

  it("has its full share at once after reset(), or with recovery 'immediate'", async () => {
    const [reset, immediate] = [pool(brittle), pool({ ...brittle, recovery: 'immediate' })];
    for (const running of [reset, immediate]) await bringBack(running);
    reset.breaker.reset();
    expect([await reset.route(6), await immediate.route(6)]).toEqual(['abcabc', 'abcabc']);
  });

  it('hands the others what its stated steps do not admit', async () => {
    const running = pool({ ...brittle, recovery: { steps: ['20%'], stepFor: '1m' } });
    await bringBack(running);
    expect(countOf('a', await running.route(1100)) / 1100).toBeCloseTo(0.2 / 2.2, 1);
    expect(running.breaker.snapshot().totals.rejected).toBe(0);
  });
});

describe('changing targets', () => {
  it("keeps the survivors' state, and starts a newcomer closed", async () => {
    const { registry, breaker, route } = pool(brittle);
    await play(breaker.forKey('a'), 'F');
    await play(breaker.forKey('b'), 'F');
    registry.update('pool', { targets: ['d', 'a', 'c'] });
    expect(await route(4)).toBe('dcdc');
    registry.update('pool', { targets: ['a', 'b'] });
    expect(await route(2)).toBe('bb');
  });

  it('still reaches every target when the list is set again before each call', async () => {
    const { registry, call, seen } = pool();
    for (let made = 0; made < 6; made++) {
      registry.update('pool', { targets: ['a', 'b', 'c'] });
      await call();
    }
    expect(seen.join('')).toBe('abcabc');
  });

  it('lets a call to a removed target finish, and sends a queued one elsewhere', async () => {
    const slow = deferred();
    const { registry, call } = pool({ bulkhead: { maxConcurrent: 1, maxQueued: 1 } }, { a: () => slow.promise });
    const calls = [call(), call()];
    registry.update('pool', { targets: ['c'] });
    slow.resolve('from a');
    expect(await Promise.all(calls)).toEqual(['from a', 'c']);
  });

  it("puts a newcomer under the pool's override", async () => {
    const { registry, breaker, call } = pool();
    breaker.forceOpen();
    registry.update('pool', { targets: ['d'] });
    expect(await call()).toMatchObject({ state: 'forced-open' });
  });

  it('refuses an empty list and keeps the old one', async () => {
    const { registry, route } = pool();
    expect(() => registry.update('pool', { targets: [] })).toThrow(/targets.*empty/);
    expect(await route(3)).toBe('abc');
  });

  it('refuses a key that is no target, and no fallback hides it', async () => {
    expect(await pool().call({ key: 'z', fallback: () => 'hidden' })).toBeInstanceOf(CircuitBreakerSetupError);
  });
});
