import type { BreakerOptions } from 'nestjs-firebreak';
import { breakerWith, outcomeOf } from './calls.js';

/** How a breaker counted one call of `work`. */
export async function verdictOn(work: () => unknown, options?: BreakerOptions): Promise<string> {
  const breaker = breakerWith(options);
  await outcomeOf(breaker.execute(work));
  const { successes, failures, ignored, timeouts } = breaker.snapshot().totals;
  if (successes + failures + ignored !== 1) return 'miscounted';
  return timeouts ? 'timeout' : failures ? 'failure' : ignored ? 'ignored' : 'success';
}
