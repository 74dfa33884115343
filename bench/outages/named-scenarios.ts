import type { Scenario } from './scenario.js';

export const USUAL = { rate: 200, burst: 1, instances: 1, latencyMs: 40, timeoutMs: 1000 };

export const within = (second: number, from: number, to: number): boolean => second >= from && second < to;

export const OVERLOAD: Scenario = {
  ...USUAL,
  name: 'overload',
  seconds: 180,
  at: (s) => ({ capacity: within(s, 20, 140) ? 80 : 400 }),
};

export const NAMED_SCENARIOS: readonly Scenario[] = [
  { ...USUAL, name: 'hang', seconds: 150, at: (s) => ({ hangs: within(s, 20, 80) }) },
  { ...USUAL, name: 'refused', seconds: 100, at: (s) => ({ errorRate: within(s, 20, 50) ? 1 : 0 }) },
  { ...USUAL, name: 'blips', seconds: 120, at: (s) => ({ errorRate: within(s % 20, 10, 11.5) ? 1 : 0.02 }) },
  OVERLOAD,
  {
    ...USUAL,
    name: 'shedding',
    seconds: 180,
    at: (s) => ({ capacity: within(s, 20, 140) ? 60 : 400, queueLimit: 10 }),
  },
  {
    ...USUAL,
    name: 'cold start',
    seconds: 160,
    at: (s) => ({
      errorRate: within(s, 20, 40) ? 1 : 0,
      capacity: within(s, 40, 100) ? 20 + (380 * (s - 40)) / 60 : 400,
    }),
  },
  { ...USUAL, name: 'quiet', seconds: 1500, rate: 0.5, at: (s) => ({ hangs: within(s % 500, 100, 280) }) },
  { ...USUAL, name: 'noisy', seconds: 100, at: (s) => ({ errorRate: within(s, 20, 80) ? 0.2 : 0.01 }) },
  {
    ...USUAL,
    name: 'fan-out',
    seconds: 400,
    rate: 40,
    burst: 40,
    at: (s) => ({ errorRate: within(s, 100, 160) ? 1 : 0.15 }),
  },
  {
    ...USUAL,
    name: 'slow but well',
    seconds: 150,
    rate: 100,
    latencyMs: 600,
    at: (s) => ({ errorRate: within(s, 20, 35) ? 1 : 0 }),
  },
];
