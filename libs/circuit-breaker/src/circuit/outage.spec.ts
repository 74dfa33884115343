import { describe, expect, it, jest } from '@jest/globals';
import type { Breaker } from 'nestjs-firebreak';
import { seeded } from '../../../../bench/outages/random.js';
import { breakerWith, deferred, outcomeOf, pass, play } from '../../../../test/support/calls.js';
import { useFakeTimers } from '../../../../test/support/ways.js';
import { PROBES, TRIP } from './tuning.js';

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
  it('grows with the outage', async () => {
    jest.spyOn(Math, 'random').mockReturnValue(0);
    const times = await openTimes(breakerWith(), 900, 10);
    expect(times.at(-1)).toBeGreaterThan(2 * times[0]);
  });

  it.each([{}, { trip: { consecutiveFailures: 4 } }])(
    'is at most a second after prompt failures: %j',
    async (options) => {
      const times = await openTimes(breakerWith(options), 200, 400);
      expect(times.length).toBeGreaterThan(50);
      expect(Math.max(...times)).toBeLessThanOrEqual(1000);
    },
  );

  it('differs between instances, and jitter only shortens it', async () => {
    jest.spyOn(Math, 'random').mockImplementation(seeded(1, 0));
    const times: number[] = [];
    while (times.length < 20) times.push(...(await openTimes(breakerWith(), TRIP.decisiveLead, 0)));
    expect(new Set(times).size).toBeGreaterThan(10);
    expect(Math.min(...times)).toBeGreaterThanOrEqual((1 - PROBES.jitter) * PROBES.shortestGapMs);
    expect(Math.max(...times)).toBeLessThanOrEqual(PROBES.shortestGapMs);
  });

  it('runs out with no traffic, and then one of 1,000 calls is the probe', async () => {
    const breaker = breakerWith();
    await play(breaker, 'F'.repeat(30));
    jest.setSystemTime(Date.now() + 3_600_000);
    expect(breaker.state).toBe('open');
    await pass(PROBES.everyMs);
    expect(breaker.state).toBe('half-open');
    const probe = deferred();
    const work = jest.fn(() => probe.promise);
    const calls = Array.from({ length: 1000 }, () => outcomeOf(breaker.execute(work)));
    expect(work).toHaveBeenCalledTimes(1);
    probe.reject(new Error('down'));
    await Promise.all(calls);
    // One more may have gone out of turn.
    expect(work.mock.calls.length).toBeLessThanOrEqual(2);
    expect(breaker.state).toBe('open');
  });
});
