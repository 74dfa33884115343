// Default settings against the benchmark's simulated dependencies, with seeds that the benchmark does not use.
import { expect, it } from 'vitest';
import { NO_OPTIONS, NO_TIMEOUT } from '../../../../bench/outages/firebreak.js';
import type { Scenario } from '../../../../bench/outages/scenario.js';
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

it('limits a queue that keeps growing before anything times out, with no trip', async () => {
  const at = (second: number) => ({ capacity: second < 10 ? 400 : 40 });
  const overload = { name: '', seconds: 40, rate: 100, burst: 1, instances: 1, latencyMs: 40, timeoutMs: 0, at };
  const { opens, lost, answersBySecond } = await simulate(overload, NO_TIMEOUT, 1);
  expect([opens, lost > 1000]).toEqual([0, true]);
  expect(answersBySecond.slice(20, 35).reduce((sum, count) => sum + count)).toBeGreaterThan(0.9 * 40 * 15);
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

it('takes the slow answers to a burst that has stopped coming for no overload', async () => {
  const batches = Array.from({ length: 20 }, (_, index) => ({ atSecond: 10 + index / 10, calls: 50 }));
  const scenario = { ...TRAFFIC, latencyMs: 10, batches, at: () => ({ capacity: 80 }) };
  expect(await simulate(scenario, NO_TIMEOUT, 1)).toMatchObject({ lost: 0, opens: 0 });
});
