// How long a default breaker holds calls back from the benchmark's simulated dependency when that is really in trouble.
import { expect, it } from '@jest/globals';
import type { Conditions, Scenario } from '../../../../bench/outages/scenario.js';
import { simulate } from '../../../../bench/outages/simulate.js';
import { breakerWith } from '../../../../test/support/calls.js';
import { HOLD } from './tuning.js';

const TRAFFIC = { name: '', seconds: 80, rate: 30, burst: 1, instances: 1, latencyMs: 50, timeoutMs: 0 };

/** The longest time from a call until its work starts or it is refused, of the calls made since `sinceSecond`. */
async function longestHoldMs(scenario: Pick<Scenario, 'at'> & Partial<Scenario>, sinceSecond = 0): Promise<number> {
  let longestMs = 0;
  const create = () => {
    const breaker = breakerWith();
    function call(send: () => Promise<void>) {
      const madeAt = performance.now();
      let isHeld = madeAt >= sinceSecond * 1000;
      const release = () => {
        if (isHeld) longestMs = Math.max(longestMs, performance.now() - madeAt);
        isHeld = false;
      };
      return breaker.execute(({ signal }) => (void signal, release(), send())).finally(release);
    }
    return { call, opens: () => 0 };
  };
  await simulate({ ...TRAFFIC, ...scenario }, { name: '', create }, 1);
  return longestMs;
}

it.each<[string, (second: number) => Conditions]>([
  ['can suddenly carry a fifteenth of the load', (second) => (second < 10 ? {} : { capacity: 2 })],
  ['fails from boot and then hangs', (second) => (second < 5 ? { errorRate: 1 } : { hangs: true })],
])('holds a call no longer than its longest wait when the dependency %s', async (_, at) => {
  const heldMs = await longestHoldMs({ at });
  expect(heldMs).toBeGreaterThan(0);
  expect(heldMs).toBeLessThan(1.1 * HOLD.longestMs);
});

it('does not hold later calls for as long as a batch takes to get through a recovery', async () => {
  const at = (second: number) => (second < 10 ? {} : second < 14 ? { errorRate: 1 } : { capacity: 20 });
  const heldMs = await longestHoldMs({ at, rate: 10, batches: [{ atSecond: 17, calls: 1500 }] }, 25);
  expect(heldMs).toBeLessThan(1.1 * HOLD.longestMs);
});
