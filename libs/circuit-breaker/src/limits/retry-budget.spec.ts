import { expect, it } from '@jest/globals';
import type { Breaker, RetryOptions } from 'nestjs-firebreak';
import { breakerWith, pass, play } from '../../../../test/support/calls.js';
import { rig, useFakeTimers, WAYS } from '../../../../test/support/ways.js';

useFakeTimers();

const retrying = (retry: RetryOptions) => breakerWith({ trip: false, retry: { delay: 0, ...retry } });

async function retriesIn(breaker: Breaker, script: string) {
  const before = breaker.snapshot().totals.retries;
  await play(breaker, script);
  return breaker.snapshot().totals.retries - before;
}

it.each(WAYS)('allows 10 retries and a fifth of the calls through $name', async (way) => {
  const { breaker, play } = rig(way, { trip: false, retry: { delay: 0 } });
  await play('F'.repeat(198));
  expect(breaker.snapshot().totals.retries).toBe(50);
});

it.each([
  ['50%', 60],
  [0, 10],
  [false, 200],
] as const)('with budget: %j gives 100 failing calls %i retries', async (budget, retries) => {
  expect(await retriesIn(retrying({ budget }), 'F'.repeat(100))).toBe(retries);
});

it('lets good calls earn retries', async () => {
  expect(await retriesIn(retrying({ attempts: 1000 }), 'S'.repeat(99) + 'F')).toBe(30);
});

it('never holds a quiet service back', async () => {
  const breaker = retrying({});
  for (let calls = 0; calls < 50; calls++) {
    expect(await retriesIn(breaker, 'F')).toBe(2);
    await pass(3000);
  }
});

it.each([
  [9999, 0],
  [10_000, 0],
  [15_000, 5],
  [20_000, 10],
  [3_600_000, 10],
])('%i ms after it was spent, has %i retries again', async (ms, retries) => {
  const breaker = retrying({ attempts: 1000, budget: 0 });
  await play(breaker, 'F');
  await pass(ms);
  expect(await retriesIn(breaker, 'F')).toBe(retries);
});

it.each([
  [10_000, 61],
  [15_000, 36],
  [20_000, 11],
])('%i ms after 100 good calls, lets one call make %i retries', async (ms, retries) => {
  const breaker = retrying({ attempts: 1000, budget: '50%' });
  await play(breaker, 'S'.repeat(100));
  await pass(ms);
  expect(await retriesIn(breaker, 'F')).toBe(retries);
});

it('refills during one long call', async () => {
  const breaker = retrying({ attempts: 30, delay: '5s', factor: 1, jitter: false });
  const retries = retriesIn(breaker, 'F');
  await pass(150_000);
  expect(await retries).toBe(29);
});
