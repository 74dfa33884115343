// A burst is no outage.
import { describe, expect, it } from '@jest/globals';
import {
  bothWays,
  endpoint,
  every,
  gaps,
  httpError,
  inTurn,
  isRefusal,
  networkError,
  notOk,
  times,
  withBreaker,
  within,
} from './programs.js';
import { now, sleep } from './virtual-time.js';

describe.each([
  ['reset connections', networkError('ECONNRESET')],
  ['429s', httpError(429)],
  ['429s with Retry-After', httpError(429, { 'retry-after': '30' })],
])('%s', (_name, error) => {
  it('that fail a whole batch cost its immediate repeat nothing', async () => {
    const { bare, guarded } = await bothWays(async (breaker) => {
      const call = endpoint(breaker, (isFirstTry) => isFirstTry && error);
      await inTurn(50, () => call(false));
      await Promise.all(times(200, () => call(true)));
      return Promise.all(times(200, () => call(false)));
    });
    expect(guarded).toEqual(bare);
  });

  it('make the next call a probe, for which the others wait', () =>
    withBreaker(async (breaker) => {
      const call = endpoint(breaker, (fails) => fails && error, 100);
      await Promise.all(times(200, () => call(true)));
      expect(breaker.state).not.toBe('closed');
      const trippedAt = now();
      const outcomes = await Promise.all(times(20, () => call(false)));
      expect(call.sentAt[200]).toBe(trippedAt);
      expect(call.sentAt[201]).toBe(trippedAt + 100);
      expect(outcomes).toEqual(times(20, () => 'ok'));
    }));

  it('that go on are kept from the dependency', async () => {
    const { bare, guarded } = await bothWays(async (breaker) => {
      const call = endpoint(breaker, () => now() >= 2000 && error);
      await every(10, 22_000, call);
      return call.sentBetween(2000, Infinity);
    });
    expect(guarded).toBeLessThan(bare / 10);
  });
});

it('lets a job go on past 20 rows in a row whose errors nobody recognises', async () => {
  const { bare, guarded } = await bothWays(async (breaker) => {
    const save = endpoint(breaker, (row) => row % 100 >= 80 && new Error('The row is invalid.'));
    return inTurn(500, async (row) => (await sleep(200), String(await save(row))));
  });
  expect(guarded).toEqual(bare);
});

it.each([
  ['plain errors', new Error('down')],
  ['503s', httpError(503)],
])('refuses the call after 30 %s in a row', async (_name, error) => {
  for (const successes of [0, 500]) {
    await withBreaker(async (breaker) => {
      const call = endpoint(breaker, (fails) => fails && error);
      await inTurn(successes, () => call(false));
      await inTurn(30, () => call(true));
      expect(breaker.state).toBe('open');
      expect(isRefusal(await call(false))).toBe(true);
    });
  }
});

describe('Retry-After', () => {
  const asksToWait = httpError(503, { 'retry-after': '20' });

  it('binds the circuit once three probes in a row were given one', () =>
    withBreaker(async (breaker) => {
      const call = endpoint(breaker, () => asksToWait);
      while (breaker.state === 'closed') await call();
      const sentBefore = call.sentAt.length;
      await every(20, 30_000, call);
      const [first, second, third] = gaps(call.sentAt.slice(sentBefore));
      expect(Math.max(first, second)).toBeLessThan(1100);
      expect(third).toBeGreaterThanOrEqual(20_000);
      expect(third).toBeLessThan(21_100);
    }));

  it('does not bind it while only some probes are given one', () =>
    withBreaker(async (breaker) => {
      let answers = 0;
      const call = endpoint(breaker, () => (++answers % 3 === 0 ? httpError(503) : asksToWait));
      await every(20, 15_000, call);
      expect(Math.max(...gaps([...call.sentAt, 15_000]))).toBeLessThan(1100);
    }));

  it('of a moment of trouble does not outlast it', () =>
    withBreaker(async (breaker) => {
      const calls = await every(
        5,
        6000,
        endpoint(breaker, () => within(2000, 2300) && asksToWait),
      );
      expect(calls.some(({ outcome }) => isRefusal(outcome))).toBe(true);
      expect(notOk(calls, 3500)).toEqual([]);
    }));
});

it('opens no circuit on slow errors that the user ignores', () => {
  class Declined extends Error {}
  return withBreaker(
    async (breaker) => {
      await inTurn(20, () => breaker.execute(() => sleep(20)));
      const decline = () => sleep(400).then(() => Promise.reject(new Declined()));
      await inTurn(100, () => expect(breaker.execute(decline)).rejects.toBeInstanceOf(Declined));
      await sleep(120_000);
      expect(breaker.snapshot()).toMatchObject({ state: 'closed', totals: { opens: 0 } });
    },
    { ignoreErrors: [Declined] },
  );
});
