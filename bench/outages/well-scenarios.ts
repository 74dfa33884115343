// Dependencies that answer every call. A breaker should lose none of them, and come back soon after a blip.
import { randomLogNormal } from 'd3-random';
import { seeded } from './random.js';
import type { Scenario } from './scenario.js';

type Between = (low: number, high: number) => number;
/** What is odd about the dependency or its callers. `seconds` is the length of the run. */
type Quirk = (between: Between, seconds: number, random: () => number) => Partial<Scenario>;

const QUIRKS: Record<string, Quirk> = {
  'heavy tail': (between, _seconds, random) => ({ spread: randomLogNormal.source(random)(0, between(0.5, 1.5)) }),
  'rare slow method': (between) => ({ slowMethod: { share: between(0.002, 0.1), latencyMs: between(2000, 40_000) } }),
  'slow from boot': (between) => {
    const meanMs = between(10_000, 30_000);
    return { latencyMs: meanMs, rate: between(0.5, 50), seconds: 600 };
  },
  'mostly slow': (between) => ({ slowMethod: { share: between(0.5, 0.95), latencyMs: between(2000, 20_000) } }),
  pauses: (between) => {
    const everySeconds = between(8, 40);
    return { at: (second) => ({ pausedForMs: second > 5 ? Math.max(0, 2 - (second % everySeconds)) * 1000 : 0 }) };
  },
  'lasting step': (between, seconds) => {
    const slowdown = Math.min(30, between(5, 60));
    return { at: (second) => (second < seconds / 4 ? {} : { slowdown }) };
  },
  'gradual slowdown': (between, seconds) => {
    const [slowdown, overSeconds] = [between(3, 10), between(30, 100)];
    const progress = (second: number): number => Math.min(1, Math.max(0, (second - seconds / 4) / overSeconds));
    return { at: (second) => ({ slowdown: 1 + (slowdown - 1) * progress(second) }) };
  },
  bursts: (between) => ({ burst: 1000, rate: between(30, 200), instances: 1 }),
  'bursts through a pool': (between) => {
    const capacity = between(300, 2000);
    return { burst: 1000, rate: capacity / between(8, 20), instances: 1, at: () => ({ capacity }) };
  },
};

/** The quirks take turns, and the traffic is drawn from the seed. A third of the runs have closed-loop callers. */
export function wellScenario(seed: number): Scenario {
  const random = seeded(seed, 4);
  const between: Between = (low, high) => low * (high / low) ** random();
  const [name, quirk] = Object.entries(QUIRKS)[seed % Object.keys(QUIRKS).length]!;
  const rate = between(0.5, 300);
  const seconds = Math.min(600, Math.max(120, 3000 / rate));
  const instances = random() < 0.3 ? Math.ceil(between(1, 10)) : 1;
  const usual = { name, seconds, rate, burst: 1, instances, latencyMs: between(5, 600), timeoutMs: 10_000 };
  const scenario = { ...usual, at: () => ({}), ...quirk(between, seconds, random) };
  if (scenario.burst > 1 || random() > 1 / 3) return scenario;
  const callers = Math.ceil(between(1, 100));
  return { ...scenario, callers, latencyMs: Math.max(scenario.latencyMs, 3 * callers) };
}

/** The same dependency, which refuses every connection for a moment and then is as it was. */
export function withBlip(scenario: Scenario, seed: number): Scenario {
  const lengthSeconds = 0.5 * 20 ** seeded(seed, 5)();
  const from = scenario.seconds / 2;
  const healedAtSecond = from + lengthSeconds;
  const at: Scenario['at'] = (second) =>
    second >= from && second < healedAtSecond ? { errorRate: 1 } : scenario.at(second);
  return { ...scenario, seconds: from + 300, healedAtSecond, at };
}

/** A model that answers in 30 s and is called twice a second. It is down for a minute. */
export const SLOW_PROVIDER: Scenario = {
  name: 'slow provider',
  seconds: 600,
  rate: 2,
  burst: 1,
  instances: 1,
  latencyMs: 30_000,
  timeoutMs: 90_000,
  healedAtSecond: 300,
  at: (second) => ({ errorRate: second >= 240 && second < 300 ? 1 : 0 }),
};
