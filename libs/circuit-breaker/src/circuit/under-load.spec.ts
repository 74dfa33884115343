// Default settings against the benchmark's simulated dependency, through the public API.
import { describe, expect, it } from '@jest/globals';
import type { Breaker } from 'nestjs-firebreak';
import type { Conditions, Scenario } from '../../../../bench/outages/scenario.js';
import { simulate, type Score } from '../../../../bench/outages/simulate.js';
import { breakerWith } from '../../../../test/support/calls.js';

const TRAFFIC = { name: '', rate: 100, burst: 1, instances: 1, latencyMs: 40, timeoutMs: 1000 };

/** Healthy for 5 s, then `during` until `until`, then `after`. Returns the states at the last call. */
async function run(
  during: Conditions,
  until: number,
  after: Conditions,
  traffic: Partial<Scenario> & { seconds: number },
): Promise<Score & { states: Set<string>; seen: Set<string> }> {
  const states = new Map<Breaker, string>();
  const seen = new Set<string>();
  const create = (timeout: number) => {
    const breaker = breakerWith({ timeout });
    return {
      call(send: () => Promise<void>) {
        states.set(breaker, breaker.state);
        seen.add(breaker.state);
        return breaker.execute(send);
      },
      opens: () => breaker.snapshot().totals.opens,
    };
  };
  const at = (second: number): Conditions => (second < 5 ? {} : second < until ? during : after);
  const score = await simulate({ ...TRAFFIC, ...traffic, at }, { name: '', create }, 7);
  return { ...score, seen, states: new Set(states.values()) };
}

const OVERLOADS: [string, Conditions, Partial<Scenario>][] = [
  ['queues', { capacity: 30 }, {}],
  ['sheds', { capacity: 30, queueLimit: 10 }, {}],
  ['has a quota', { quota: { perSecond: 30, refill: 'steadily' } }, {}],
  ['has a quota and answers in 3 ms', { quota: { perSecond: 30, refill: 'steadily' } }, { latencyMs: 3 }],
  ['queues for 3 instances', { capacity: 30 }, { instances: 3 }],
  ['queues fast and slow methods', { capacity: 30 }, { slowMethod: { share: 0.2, latencyMs: 300 } }],
];

describe.each(OVERLOADS)('a dependency that can carry 30%% of the load and %s', (_how, overload, traffic) => {
  it('is kept busy, without flapping', async () => {
    const { answersBySecond, opens, states } = await run(overload, 50, {}, { ...traffic, seconds: 50 });
    const answers = answersBySecond.slice(20).reduce((sum, count) => sum + count);
    expect(answers).toBeGreaterThan(0.85 * 30 * 30);
    expect(opens).toBeLessThan(6);
    expect(states).toEqual(new Set(['recovering']));
  });

  it('gets all of it back soon after it is well', async () => {
    const { states } = await run(overload, 20, {}, { ...traffic, seconds: 40 });
    expect(states).toEqual(new Set(['closed']));
  });
});

describe.each([
  ['an outage', { errorRate: 1 }],
  ['an overload', { capacity: 30 }],
])('recovering ends after %s', (_fault, fault) => {
  it.each<[string, Conditions, Partial<Scenario>]>([
    ['answers take 10 times as long for good', { slowdown: 10 }, {}],
    ['10% of calls fail for good', { errorRate: 0.1 }, {}],
    ['25% of calls fail for good', { errorRate: 0.25 }, {}],
    ['30% of calls that come in bursts fail for good', { errorRate: 0.3 }, { burst: 50, seconds: 75 }],
    ['calls come in bursts', {}, { burst: 20 }],
    ['answers take most of the timeout', {}, { latencyMs: 600 }],
    ['half of the calls are 30 times slower', {}, { latencyMs: 10, slowMethod: { share: 0.5, latencyMs: 300 } }],
  ])('when %s', async (_when, after, traffic) => {
    const { states, seen } = await run(fault, 15, after, { seconds: 55, ...traffic });
    expect(seen).toContain('recovering');
    expect(states).toEqual(new Set(['closed']));
  });
});
