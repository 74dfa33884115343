import { describe, expect, it, jest } from '@jest/globals';
import fc from 'fast-check';
import { breakerWith, never, pass, play } from '../../../../test/support/calls.js';
import { useFakeTimers } from '../../../../test/support/ways.js';
import { Latency } from '../metrics/latency.js';

useFakeTimers();

const NO_TOTALS = {
  successes: 0,
  clientErrors: 0,
  failures: 0,
  ignored: 0,
  timeouts: 0,
  rejected: 0,
  retries: 0,
  fallbacks: 0,
  opens: 0,
};

it('is plain JSON, with zeros and no NaN before the first call', () => {
  jest.setSystemTime(0);
  const snapshot = breakerWith().snapshot();
  expect(snapshot).toStrictEqual({
    name: 'test',
    state: 'closed',
    since: '1970-01-01T00:00:00.000Z',
    retryAfterMs: 0,
    lastTrip: null,
    lastFailure: null,
    window: { calls: 0, failures: 0, failureRate: 0, slowCalls: 0 },
    latency: { mean: 0, p50: 0, p95: 0, p99: 0 },
    inFlight: 0,
    queued: 0,
    probes: 0,
    totals: NO_TOTALS,
  });
});

it('says why the circuit opened, at what rate, since when, until when and how often', async () => {
  jest.setSystemTime(0);
  const breaker = breakerWith({ trip: { failureRate: '70%' }, minimumCalls: 4, window: '5s', openFor: '30s' });
  await pass(1000);
  await play(breaker, 'SFFF S');
  await pass(20_000);
  const lastTrip = { rule: 'failureRate', value: 0.75, threshold: 0.7, at: '1970-01-01T00:00:01.000Z' };
  const window = { calls: 4, failures: 3, failureRate: 0.75 };
  const open = breaker.snapshot();
  expect(open).toMatchObject({ state: 'open', since: lastTrip.at, retryAfterMs: 10_000, lastTrip, window });
  expect(open.totals).toEqual({ ...NO_TOTALS, successes: 1, failures: 3, rejected: 1, opens: 1 });
  expect(JSON.parse(JSON.stringify(open))).toEqual(open);

  await pass(60_000);
  void breaker.execute(never);
  const since = '1970-01-01T00:00:31.000Z';
  expect(breaker.snapshot()).toMatchObject({
    state: 'half-open',
    since,
    retryAfterMs: 0,
    probes: 1,
    inFlight: 1,
    window,
  });

  breaker.reset();
  expect(breaker.snapshot()).toMatchObject({ state: 'closed', lastTrip, window: { calls: 0 }, totals: open.totals });
});

it('is a copy, which neither changes nor changes the breaker', async () => {
  const breaker = breakerWith({ trip: { failureCount: 1 }, openFor: '1s' });
  await play(breaker, 'F');
  const [kept, edited] = [breaker.snapshot(), breaker.snapshot()];
  edited.totals.failures = edited.window.calls = edited.latency.mean = 99;
  Object.assign(edited.lastTrip!, { value: 99 });
  expect(breaker.snapshot()).toEqual(kept);
  await play(breaker, 'F');
  expect(kept.totals.rejected).toBe(0);
});

it('keeps cancelled calls out of the latency', async () => {
  const [breaker, caller] = [breakerWith(), new AbortController()];
  breaker.execute(never, { signal: caller.signal }).catch(() => {});
  await pass(500);
  caller.abort();
  expect(breaker.snapshot().latency.mean).toBe(0);
});

describe('latency', () => {
  it('has an exact mean, and percentiles within 7%', () => {
    const samples = fc.array(
      fc.integer({ min: 2, max: 6_000_000 }).chain((max) => fc.integer({ min: 2, max })),
      { minLength: 1, maxLength: 300, size: 'max' },
    );
    const property = fc.property(samples, (tenths) => {
      const latency = new Latency();
      const sorted = tenths.map((value) => value / 10);
      // Spread over two periods.
      sorted.forEach((ms, index) => latency.record(ms, (index / sorted.length) * 45_000));
      sorted.sort((a, b) => a - b);
      const summary = latency.summary();
      expect(summary.mean).toBeCloseTo(sorted.reduce((a, b) => a + b) / sorted.length, 2);
      for (const percent of [50, 95, 99] as const) {
        const exact = sorted[Math.ceil((percent / 100) * sorted.length) - 1]!;
        expect(Math.abs(summary[`p${percent}`] / exact - 1)).toBeLessThan(0.07);
      }
    });
    fc.assert(property, { seed: 7 });
  });

  it.each([0, 0.001, 123.456, 864_000_000])('reports a lone call of %d ms exactly', (ms) => {
    const latency = new Latency();
    latency.record(ms, 0);
    expect(latency.summary()).toEqual({ mean: ms, p50: ms, p95: ms, p99: ms });
  });

  it.each([
    [[29_999, 30_000, 59_999], 25],
    [[30_000, 60_000], 0],
    [[59_999], 50],
    [[60_000], 0],
  ])('after a call of 100 ms and instant ones at %j, has a mean of %i', (times, mean) => {
    const latency = new Latency();
    latency.record(100, 0);
    for (const now of times) latency.record(0, now);
    expect(latency.summary().mean).toBe(mean);
  });
});
