import { describe, expect, it, jest } from '@jest/globals';
import type { Breaker } from 'nestjs-firebreak';
import { seeded } from '../../../../bench/outages/random.js';
import { breakerWith, deferred, outcomeOf, pass, play } from '../../../../test/support/calls.js';
import { after, fail, useFakeTimers } from '../../../../test/support/ways.js';

useFakeTimers();

/** Offers failing calls, and returns each open time that they met. */
async function openTimes(breaker: Breaker, calls: number, gapMs: number): Promise<number[]> {
  const times: number[] = [];
  for (let call = 0; call < calls; call++) {
    await pass(gapMs);
    await play(breaker, 'F');
    const { totals, retryAfterMs } = breaker.snapshot();
    if (totals.opens > times.length) times.push(retryAfterMs);
  }
  return times;
}

describe('the default open time', () => {
  it('is the time of 2√n calls, n calls into an outage', async () => {
    jest.spyOn(Math, 'random').mockReturnValue(0);
    const times = await openTimes(breakerWith(), 900, 100);
    expect(times.at(-1)).toBeGreaterThan(5500);
    expect(times.at(-1)).toBeLessThanOrEqual(6000);
    expect(times).toEqual(times.toSorted((a, b) => a - b));
  });

  it.each([
    [0, 250],
    [600_000, 60_000],
  ])('is bounded: calls %i ms apart wait %i ms', async (gapMs, waitMs) => {
    jest.spyOn(Math, 'random').mockReturnValue(0);
    expect((await openTimes(breakerWith(), 30, gapMs)).at(-1)).toBe(waitMs);
  });

  it.each([
    ['', 24],
    ['FSSSS'.repeat(200), 24 - 0.2 * 24],
  ])('starts from the failures that opened the circuit, less the usual ones (%#)', async (history, lost) => {
    jest.spyOn(Math, 'random').mockReturnValue(0);
    const breaker = breakerWith({ window: '10s', minimumCalls: 24 });
    await play(breaker, history);
    await pass(60_000);
    const [firstMs] = await openTimes(breaker, 24, 240);
    expect(firstMs / 230).toBeCloseTo(2 * Math.sqrt(lost), 0.7);
  });

  it('also follows a stated trip, which knows no usual failure rate', async () => {
    jest.spyOn(Math, 'random').mockReturnValue(0);
    const breaker = breakerWith({ trip: { consecutiveFailures: 4 } });
    expect(await openTimes(breaker, 4, 1000)).toEqual([2 * Math.sqrt(4) * (3000 / 4)]);
  });

  it('is shorter by what the failed probe took', async () => {
    jest.spyOn(Math, 'random').mockReturnValue(0);
    const times: number[] = [];
    for (const probeMs of [0, 2000]) {
      const breaker = breakerWith();
      await openTimes(breaker, 14, 1000);
      await pass(60_000 - probeMs);
      void outcomeOf(breaker.execute(after(probeMs, fail)));
      await pass(probeMs);
      times.push(breaker.snapshot().retryAfterMs);
    }
    expect(times[0] - times[1]).toBe(2000);
  });

  it('differs between instances, by up to a fifth', async () => {
    jest.spyOn(Math, 'random').mockImplementation(seeded(1, 0));
    const times: number[] = [];
    while (times.length < 20) times.push(...(await openTimes(breakerWith(), 24, 0)));
    expect(new Set(times).size).toBeGreaterThan(10);
    expect(Math.min(...times)).toBeGreaterThanOrEqual(200);
    expect(Math.max(...times)).toBeLessThanOrEqual(250);
  });

  it('runs out with no traffic, and then one of 1,000 calls is the probe', async () => {
    const breaker = breakerWith();
    await play(breaker, 'F'.repeat(30));
    jest.setSystemTime(Date.now() + 3_600_000);
    expect(breaker.state).toBe('open');
    await pass(250);
    expect(breaker.state).toBe('half-open');
    const probe = deferred();
    const work = jest.fn(() => probe.promise);
    const calls = Array.from({ length: 1000 }, () => outcomeOf(breaker.execute(work)));
    probe.reject(new Error('down'));
    await Promise.all(calls);
    expect(work).toHaveBeenCalledTimes(1);
    expect(breaker.state).toBe('open');
  });
});
