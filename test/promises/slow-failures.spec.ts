// A failure that takes seconds is kept from the dependency as well as a prompt one.
import { expect, it } from '@jest/globals';
import { outcomeOf } from '../support/calls.js';
import { every, httpError, networkError, times, withBreaker } from './programs.js';
import { now, sleep } from './virtual-time.js';

const OUTAGE_MS = 120_000;

it.each(
  [1, 40].flatMap((kinds) =>
    [1500, 8000].flatMap((ms) => [
      [kinds, ms, httpError(503)],
      [kinds, ms, networkError('ETIMEDOUT')],
    ]),
  ),
)('keeps most calls of %i kinds from a dependency that fails after %i ms with %s', (kinds, failsAfterMs, error) =>
  withBreaker(async (breaker) => {
    let sent = 0;
    const work = async () => {
      if (now() < 20_000) return sleep(20);
      sent++;
      await sleep(failsAfterMs);
      throw error;
    };
    const endpoints = times(kinds, () => breaker.wrap(() => work()));
    await every(50, 20_000 + OUTAGE_MS, (call) => outcomeOf(endpoints[call % kinds]()));
    expect(sent).toBeLessThan(OUTAGE_MS / 50 / 5);
  }),
);
