import { beforeEach, describe, expect, it, jest } from '@jest/globals';
import { NotFoundException } from '@nestjs/common';
import { CircuitOpenError, type Breaker } from 'nestjs-firebreak';
import { seeded } from '../../../../bench/outages/random.js';
import { breakerWith, deferred, outcomeOf, pass, play } from '../../../../test/support/calls.js';
import { useFakeTimers } from '../../../../test/support/ways.js';

useFakeTimers();
beforeEach(() => void jest.spyOn(Math, 'random').mockImplementation(seeded(1, 0)));

const rejected = (breaker: Breaker): number => breaker.snapshot().totals.rejected;

describe('the throttle', () => {
  it('refuses with probability (requests - k * accepts) / (requests + 1), and leaves the circuit closed', async () => {
    for (const [dice, refused] of [
      [0.549, 1],
      [0.55, 0],
    ] as const) {
      jest.spyOn(Math, 'random').mockReturnValue(dice);
      const breaker = breakerWith({ trip: false, throttle: { k: 2 }, minimumCalls: 19 });
      await play(breaker, 'SSSS' + 'F'.repeat(15));
      const outcome = await outcomeOf(breaker.execute(async () => 'ok'));
      expect(outcome instanceof CircuitOpenError).toBe(refused === 1);
      expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { calls: 20 - refused } });
    }
  });

  it.each([1.5, 2])('sends about %d times what the dependency accepts', async (k) => {
    const breaker = breakerWith({ trip: false, throttle: { k, window: '10s' } });
    let sentLate = 0;
    for (let second = 0; second < 60; second++) {
      let sent = 0;
      const work = (): Promise<void> => (++sent <= 10 ? Promise.resolve() : Promise.reject(new Error('over quota')));
      for (let call = 0; call < 100; call++) await outcomeOf(breaker.execute(work));
      if (second >= 20) sentLate += sent;
      await pass(1000);
    }
    expect(sentLate / 40 / 10 / k).toBeCloseTo(1, 0.7);
  });

  it('refuses nothing while 1 in k calls is accepted', async () => {
    const breaker = breakerWith({ trip: false, throttle: true });
    await play(breaker, 'SF'.repeat(200));
    expect(rejected(breaker)).toBe(0);
  });

  it('does not take calls in flight for calls that were not accepted', async () => {
    const breaker = breakerWith({ throttle: true });
    const answer = deferred();
    const calls = Array.from({ length: 500 }, () => breaker.execute(() => answer.promise));
    answer.resolve('ok');
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['ok']));
  });

  it('does not count ignored calls', async () => {
    const breaker = breakerWith({ throttle: true });
    for (let call = 0; call < 50; call++)
      await outcomeOf(breaker.execute(() => Promise.reject(new NotFoundException())));
    expect(rejected(breaker)).toBe(0);
  });

  it('waits for minimumCalls', async () => {
    const breaker = breakerWith({ trip: false, throttle: true, minimumCalls: 50 });
    await play(breaker, 'F'.repeat(50));
    expect(rejected(breaker)).toBe(0);
    await play(breaker, 'F'.repeat(10));
    expect(rejected(breaker)).toBeGreaterThan(7);
  });

  it('always lets a trickle through, and forgets after its window', async () => {
    const breaker = breakerWith({ trip: false, throttle: { window: '10s' } });
    await play(breaker, 'F'.repeat(2000));
    const before = breaker.snapshot().totals.failures;
    await play(breaker, 'F'.repeat(2000));
    expect(breaker.snapshot().totals.failures - before).toBeGreaterThan(10);
    await pass(10_000);
    const refused = rejected(breaker);
    await play(breaker, 'S'.repeat(100));
    expect(rejected(breaker)).toBe(refused);
  });
});
