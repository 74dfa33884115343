// Dependencies whose kinds of call differ in their latency or in their faults.
import { USUAL, within } from './named-scenarios.js';
import type { Conditions, Scenario } from './scenario.js';

const WELL = (): Conditions => ({});
const failing = (s: number): Conditions => ({ errorRate: within(s, 20, 80) ? 1 : 0 });
const hanging = (s: number): Conditions => ({ hangs: within(s, 40, 100) });

export const MIXED_OVERLOAD: Scenario = {
  ...USUAL,
  name: 'overload, fast and slow',
  seconds: 180,
  timeoutMs: 2000,
  kinds: [
    { name: 'read', share: 0.8, latencyMs: 20 },
    { name: 'search', share: 0.2, latencyMs: 600 },
  ],
  at: (s) => ({ capacity: within(s, 20, 140) ? 80 : 400 }),
};

export const MIXED_SCENARIOS: readonly Scenario[] = [
  {
    ...USUAL,
    name: 'one endpoint broken',
    seconds: 120,
    kinds: [
      { name: 'read', share: 0.5, latencyMs: 40 },
      { name: 'write', share: 0.2, latencyMs: 80 },
      { name: 'search', share: 0.3, latencyMs: 120, at: failing },
    ],
    at: WELL,
  },
  {
    ...USUAL,
    name: 'one endpoint hangs',
    seconds: 150,
    kinds: [
      { name: 'read', share: 0.75, latencyMs: 40 },
      { name: 'search', share: 0.25, latencyMs: 120, at: hanging },
    ],
    at: WELL,
  },
  {
    ...USUAL,
    name: 'hang, with slow exports',
    seconds: 150,
    timeoutMs: 10_000,
    kinds: [
      { name: 'read', share: 0.95, latencyMs: 40 },
      { name: 'export', share: 0.05, latencyMs: 5000 },
    ],
    at: hanging,
  },
  {
    ...USUAL,
    name: 'down, but health passes',
    seconds: 120,
    kinds: [
      { name: 'read', share: 0.65, latencyMs: 40 },
      { name: 'write', share: 0.3, latencyMs: 80 },
      { name: 'health', share: 0.05, latencyMs: 3, at: () => ({ errorRate: 0 }) },
    ],
    at: failing,
  },
  {
    ...USUAL,
    name: 'deploy breaks an endpoint',
    seconds: 120,
    kinds: [
      { name: 'read', share: 0.6, latencyMs: 40 },
      { name: 'search', share: 0.4, latencyMs: 120, at: failing },
    ],
    at: (s) => ({ errorRate: within(s, 20, 25) ? 1 : 0 }),
  },
  MIXED_OVERLOAD,
];
