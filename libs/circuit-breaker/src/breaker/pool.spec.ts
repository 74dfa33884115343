import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { CircuitOpenError } from 'nestjs-firebreak';
import { firstValueFrom, of } from 'rxjs';
import { never, pass, play } from '../../../../test/support/calls.js';
import { answers, brittle, countOf, fails, pool, refuses } from '../../../../test/support/pool.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

describe('a pool', () => {
  it('rotates over its targets, given as a list or as text, each once', async () => {
    expect(await pool().route(7)).toBe('abcabca');
    expect(await pool({ targets: 'a, b,a,' }).route(4)).toBe('abab');
  });

  it("shares an open target's calls evenly, and stays closed itself", async () => {
    const { breaker, route } = pool(brittle, { a: fails });
    expect(await route(7)).toBe('abcbcbc');
    expect(breaker.snapshot()).toMatchObject({
      state: 'closed',
      totals: { successes: 6, failures: 1, rejected: 0 },
      targets: [{ target: 'a', state: 'open' }, { state: 'closed' }, { state: 'closed' }],
    });
  });

  it('refuses only when no target admits, with the time until the first is probed', async () => {
    const { breaker, call } = pool(brittle);
    for (const target of ['b', 'a', 'c']) {
      await play(breaker.forKey(target), 'F');
      await pass(100);
    }
    expect(await call()).toBeInstanceOf(CircuitOpenError);
    expect(await call()).toMatchObject({ state: 'open', retryAfterMs: 700 });
    await pass(700);
    expect(breaker.state).toBe('half-open');
    expect(await call()).toBe('b');
  });

  it.each([{}, { retry: true, idempotent: false }])(
    'with %j moves no call on, even with no connection',
    async (options) => {
      const { call, seen } = pool(options, { a: refuses });
      expect(await call()).toMatchObject({ code: 'ECONNREFUSED' });
      expect(seen).toEqual(['a']);
    },
  );

  it("makes no more attempts than retry allows among 1,000 dead targets, and gives the dependency's error", async () => {
    const targets = Array.from({ length: 1000 }, (_, index) => `t${index}`);
    const { call, seen } = pool({ targets, retry: true }, Object.fromEntries(targets.map((name) => [name, refuses])));
    expect(await call()).toMatchObject({ code: 'ECONNREFUSED' });
    expect(seen).toEqual(['t0', 't1', 't2']);
  });

  it('moves no call on when the target asks that it not be retried', async () => {
    const pushback = { code: 14, details: '', metadata: { get: () => ['-1'] } };
    const { call, seen } = pool({ retry: true }, { a: () => Promise.reject(pushback) });
    expect([await call(), seen]).toEqual([pushback, ['a']]);
  });

  it.each([{}, { retry: true, idempotent: false }])(
    'with %j never sends twice what may have arrived',
    async (options) => {
      const { call, seen } = pool({ timeout: 100, ...options }, { a: fails, b: answers(503, '1'), c: never });
      const calls = [call(), call(), call()];
      await pass(5000);
      expect(await Promise.all(calls)).toMatchObject([{ message: 'down' }, { status: 503 }, { code: 'CALL_TIMEOUT' }]);
      expect(seen).toEqual(['a', 'b', 'c']);
    },
  );

  it('with retry moves any failure on at once, and backs off only when each target has been tried', async () => {
    const { call, seen } = pool({ retry: { attempts: 4, delay: 100, jitter: 0 } }, { a: fails, b: fails, c: fails });
    void call();
    await pass(99);
    expect(seen).toEqual(['a', 'b', 'c']);
    await pass(1);
    expect(seen).toHaveLength(4);
  });

  it('sends no retry back to the target that failed while other calls turn the rotation', async () => {
    const { call } = pool({ retry: { attempts: 2 }, trip: false }, { a: fails });
    const answered = await Promise.all(Array.from({ length: 300 }, () => call()));
    expect(new Set(answered)).toEqual(new Set(['b', 'c']));
  });

  it('starts with the first target also for a function that turns out to return a stream', async () => {
    const { breaker, route } = pool();
    await firstValueFrom(breaker.wrap(() => of(1))());
    expect(await route(2)).toBe('bc');
  });

  it('under observeOnly keeps calling when every target is open', async () => {
    const { breaker, route } = pool({ ...brittle, observeOnly: true }, { a: fails, b: fails, c: fails });
    expect(countOf('a', await route(9))).toBe(3);
    expect(breaker.state).toBe('open');
  });

  it('under observeOnly still rotates over an even number of open targets', async () => {
    const { route } = pool({ ...brittle, observeOnly: true, targets: ['a', 'b'] }, { a: fails, b: fails });
    expect(await route(6)).toBe('ababab');
  });
});
