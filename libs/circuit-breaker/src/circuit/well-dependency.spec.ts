// Default settings against the benchmark's simulated dependencies, with seeds that the benchmark does not use.
import { expect, it } from 'vitest';
import { NO_TIMEOUT } from '../../../../bench/outages/firebreak.js';
import type { Scenario } from '../../../../bench/outages/scenario.js';
import { simulate } from '../../../../bench/outages/simulate.js';
import { SLOW_PROVIDER, wellScenario, withBlip } from '../../../../bench/outages/well-scenarios.js';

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

it.each([2.8, 3.3, 3.6, 3.9, 5])('closes again when it comes back from a blip %d times slower', async (slowdown) => {
  const at = (second: number) => (second < 30 ? {} : second < 32 ? { errorRate: 1 } : { slowdown });
  const traffic = { name: '', seconds: 200, rate: 20, burst: 1, instances: 1, latencyMs: 400, timeoutMs: 0 };
  const { opens, secondsToClose } = await simulate({ ...traffic, at, healedAtSecond: 32 }, NO_TIMEOUT, 1);
  expect(opens).toBeGreaterThan(0);
  expect(secondsToClose).toBeLessThan(150);
});
