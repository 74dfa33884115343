// Default settings against the benchmark's simulated dependencies, with seeds that the benchmark does not use.
import { expect, it } from '@jest/globals';
import { NO_OPTIONS, NO_TIMEOUT } from '../../../../bench/outages/firebreak.js';
import type { Conditions, Scenario } from '../../../../bench/outages/scenario.js';
import { simulate } from '../../../../bench/outages/simulate.js';
import { SLOW_PROVIDER, wellScenario, withBlip } from '../../../../bench/outages/well-scenarios.js';

const TRAFFIC = { name: '', seconds: 50, rate: 15, burst: 1, instances: 1, latencyMs: 100, timeoutMs: 0 };

const isQuick = ({ rate, seconds, callers }: Scenario) => rate * seconds < 8000 && (callers ?? 0) < 5;
const SEEDS = Array.from({ length: 45 }, (_, seed) => seed).filter((seed) => isQuick(wellScenario(seed)));

it.each(SEEDS.map((seed) => [wellScenario(seed).name, seed]))(
  'loses no call of a well dependency: %s, %i',
  async (_, seed) => {
    expect(await simulate(wellScenario(seed), NO_TIMEOUT, seed)).toMatchObject({ lost: 0, opens: 0 });
  },
);

it('closes within a minute of a blip when most answers take 8 s and some are cached', async () => {
  const traffic = { rate: 20, seconds: 120, latencyMs: 5, slowMethod: { share: 0.9, latencyMs: 8000 } };
  const { opens, secondsToClose } = await simulate(
    withBlip({ ...SLOW_PROVIDER, ...traffic, at: () => ({}) }, 1),
    NO_TIMEOUT,
    1,
  );
  expect(opens).toBeGreaterThan(0);
  expect(secondsToClose).toBeLessThan(60);
});

it('refuses at most 60 calls after a provider with 30 s answers has healed', async () => {
  const { opens, lost } = await simulate(SLOW_PROVIDER, NO_TIMEOUT, 1);
  expect(opens).toBeGreaterThan(0);
  expect(lost).toBeLessThanOrEqual(60);
});

it('limits a growing queue with no trip, but only for calls that have a time limit', async () => {
  const at = (second: number) => ({ capacity: second < 10 ? 400 : 40 });
  const overload = { name: '', seconds: 60, rate: 100, burst: 1, instances: 1, latencyMs: 40, timeoutMs: 0, at };
  const { opens, lost, answersBySecond } = await simulate(overload, NO_OPTIONS, 1);
  expect([opens, lost > 0]).toEqual([0, true]);
  expect((await simulate(overload, NO_TIMEOUT, 1)).lost).toBe(0);
  expect(answersBySecond.slice(45, 55).reduce((sum, count) => sum + count)).toBeGreaterThan(0.9 * 40 * 10);
});

it.each([3, 3.5, 5, 10])(
  'closes soon, and holds no call back for long, when it comes back %d times slower',
  async (slowdown) => {
    const at = (second: number) => (second < 10 ? {} : second < 12 ? { errorRate: 1 } : { slowdown });
    for (const contender of [NO_TIMEOUT, NO_OPTIONS]) {
      const score = await simulate({ ...TRAFFIC, latencyMs: 200, at, healedAtSecond: 15 }, contender, 1);
      expect(score.opens).toBeGreaterThan(0);
      expect(score.lost).toBe(0);
      expect(score.secondsToClose).toBeLessThan(20);
    }
  },
);

it.each<[string, Conditions, Conditions]>([
  ['it was slow already before a blip', { slowdown: 4 }, { errorRate: 1 }],
  ['the calls of a brief hang time out after it is back', {}, { hangs: true }],
])('does not take a slower dependency for an overloaded one when %s', async (_, before, fault) => {
  const at = (second: number) => (second < 12 ? {} : second < 15 ? before : second < 17 ? fault : { slowdown: 5 });
  const score = await simulate({ ...TRAFFIC, latencyMs: 400, at, healedAtSecond: 29 }, NO_OPTIONS, 1);
  expect(score.opens).toBeGreaterThan(0);
  expect(score.lost).toBe(0);
  expect(score.secondsToClose).toBeLessThan(15);
});

it.each<[number, number, Partial<Scenario>]>([
  [30, 10, {}],
  [50, 5, {}],
  [50, 5, { rate: 5 }],
  [50, 5, { slowMethod: { share: 0.3, latencyMs: 2 } }],
])('loses no call when the latency climbs to %d times the usual in %d s, with %j', async (top, seconds, traffic) => {
  const at = (second: number) => ({ slowdown: Math.min(top, Math.max(1, (top * (second - 10)) / seconds)) });
  for (const contender of [NO_TIMEOUT, NO_OPTIONS]) {
    expect(await simulate({ ...TRAFFIC, ...traffic, at }, contender, 1)).toMatchObject({ lost: 0, opens: 0 });
  }
});

it.each([
  [80, 15],
  [150, 75],
])(
  'loses none of 1,000 calls in 2 s through a pool that serves %d a second, nor of %d others',
  async (capacity, rate) => {
    const batches = Array.from({ length: 20 }, (_, index) => ({ atSecond: 5 + index / 10, calls: 50 }));
    const scenario = { ...TRAFFIC, seconds: 25, rate, latencyMs: 20, batches, at: () => ({ capacity }) };
    expect(await simulate(scenario, NO_TIMEOUT, 1)).toMatchObject({ lost: 0, opens: 0 });
  },
);

it.each<[string, number, number, Conditions]>([
  ['slow calls', 3000, 100, {}],
  ['slow calls that have never been answered', 5000, 0, {}],
  ['calls that have become slower', 300, 100, { slowdown: 5 }],
  ['calls that a pool serves in 25 s', 50, 20, { capacity: 20 }],
])('loses nothing of the next batch after a blip: %s', async (_, latencyMs, earlierCalls, after) => {
  const batches = [
    { atSecond: 1, calls: earlierCalls },
    { atSecond: 10, calls: 50 },
    { atSecond: 30, calls: 500 },
  ];
  const at = (second: number) => (second < 10 ? {} : second < 12 ? { errorRate: 1 } : after);
  const scenario = { ...TRAFFIC, rate: 1e-9, latencyMs, batches, at, healedAtSecond: 12 };
  expect(await simulate(scenario, NO_TIMEOUT, 1)).toMatchObject({ lost: 0, opens: 1 });
});

it('takes the slow answers that straggle in during a blip for no overload', async () => {
  const { opens, secondsToClose } = await simulate(withBlip(wellScenario(120), 120), NO_TIMEOUT, 120);
  expect(opens).toBeGreaterThan(0);
  expect(secondsToClose).toBeLessThan(60);
});
