import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { deferred, never, pass, play } from '../../../../test/support/calls.js';
import { answers, brittle, countOf, fails, pool, refuses } from '../../../../test/support/pool.js';
import { PROBES } from '../circuit/tuning.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

describe('on defaults, a target that gives no answer', () => {
  /** Whether `a` is open after each call to it. */
  async function opensOver(calls: number, { breaker, call }) {
    const states = [];
    for (let made = 0; made < calls; made++) {
      void call({ key: 'a', timeout: 10 });
      await pass(10);
      states.push(breaker.forKey('a').state === 'open');
    }
    return states;
  }

  /** The calls that it takes to open `a`, and for how long. */
  async function untilOut(running) {
    let calls = 1;
    while (calls < 100 && !(await opensOver(1, running))[0]) calls++;
    return { calls, outMs: running.breaker.forKey('a').snapshot().retryAfterMs };
  }

  /** Enough failures to take out a target whose peers are well. */
  const enoughCalls = async () => (await untilOut(pool({}, { a: refuses }))).calls;

  it.each([refuses, never])('is out sooner than a lone target, and for longer (%o)', async (fault) => {
    const [pooled, lone] = [
      await untilOut(pool({}, { a: fault })),
      await untilOut(pool({ targets: ['a'] }, { a: fault })),
    ];
    expect(pooled.calls).toBeGreaterThan(2);
    expect(pooled.calls).toBeLessThan(lone.calls / 2);
    expect(pooled.outMs).toBeGreaterThan(lone.outMs);
    expect(pooled.outMs).toBeGreaterThanOrEqual(PROBES.everyMs - 10);
  });

  it.each([
    ['it answers with errors', {}, fails],
    ['it is the only target', { targets: ['a'] }, refuses],
    ['trip is stated', { trip: { consecutiveFailures: 20 } }, refuses],
    ['trip is off', { trip: false }, refuses],
    ['minimumCalls is stated', { minimumCalls: 20 }, refuses],
    ['sustainFor is stated', { sustainFor: '1s' }, refuses],
  ])('gets the usual patience if %s', async (_when, options, fault) => {
    expect(await opensOver(2 * (await enoughCalls()), pool(options, { a: fault }))).not.toContain(true);
  });

  it('gets the usual patience if the others fail too, or if one call made all the attempts', async () => {
    const calls = 2 * (await enoughCalls());
    const all = pool({}, { a: refuses, b: refuses, c: refuses });
    await all.route(calls);
    const one = pool({}, { a: refuses });
    await one.call({ key: 'a', retry: { attempts: calls, delay: 0 } });
    expect([all, one].map(({ breaker }) => breaker.snapshot().totals.opens)).toEqual([0, 0]);
  });

  it('stays in if it answered other calls while these timed out', async () => {
    const calls = (await enoughCalls()) + 1;
    const { breaker, call } = pool({}, { a: never });
    for (let made = 0; made < calls; made++) void call({ key: 'a', timeout: 10 });
    await pass(5);
    await play(breaker.forKey('a'), 'S');
    await pass(5);
    expect(breaker.snapshot().totals).toMatchObject({ timeouts: calls, opens: 0 });
  });

  it.each([refuses, never])('gets under 3%% of 10 s of calls at 100 a second (%o)', async (fault) => {
    const { call, seen } = pool({ timeout: 200, retry: true }, { a: fault });
    for (let made = 0; made < 1000; made++) {
      void call();
      await pass(10);
    }
    expect(countOf('a', seen.join(''))).toBeLessThan(30);
  });
});

describe("a target's Retry-After", () => {
  it.each([
    ['3', 3000],
    ['86400', PROBES.longestGapMs],
  ])('of %s s on a 503 takes it out for %i ms', async (seconds, outMs) => {
    const { breaker, route } = pool({}, { a: answers(503, seconds) });
    expect(await route(5)).toBe('abcbc');
    await pass(outMs - 1);
    expect(breaker.forKey('a').snapshot()).toMatchObject({ state: 'open', lastTrip: { rule: 'retryAfter' } });
    await pass(1);
    expect(breaker.forKey('a').state).toBe('half-open');
  });

  it.each([[503], [503, '0'], [429, '3'], [500, '3']])('does nothing for %o with %o', async (...answer) => {
    expect(await pool({}, { a: answers(...answer.slice(0, 2)) }).route(4)).toBe('abca');
  });

  it('takes no target out with trip: false', async () => {
    const { breaker, route } = pool(
      { targets: ['a', 'b'], trip: false },
      { a: answers(503, '60'), b: answers(503, '60') },
    );
    expect([await route(4), breaker.snapshot().totals.opens]).toEqual(['abab', 0]);
  });

  it('is kept to the letter after a failed probe too, when the open time tunes itself', async () => {
    const { breaker, call } = pool({}, { a: answers(503, '0.5') });
    for (let probe = 0; probe < 3; probe++) {
      await call({ key: 'a' });
      expect(breaker.forKey('a').snapshot().retryAfterMs).toBe(500);
      await pass(500);
    }
  });

  it('does not cut short a longer open time', async () => {
    const { breaker, call } = pool({ ...brittle, openFor: '30s' }, { a: answers(503, '1') });
    await call();
    expect(breaker.forKey('a').snapshot().retryAfterMs).toBe(30_000);
  });

  it('prolongs nothing when it comes late', async () => {
    const { breaker } = pool();
    const [target, late] = [breaker.forKey('a'), deferred()];
    void target.execute(() => late.promise);
    await target.execute(answers(503, '3'));
    await pass(2000);
    late.resolve(answers(503, '3')());
    await pass(1000);
    expect(target.state).toBe('half-open');
  });
});

describe('when every target sheds load', () => {
  /** Serves one call in each 20 ms, and asks the others to wait for a second. */
  function sheds() {
    let freeAt = 0;
    return () => (performance.now() < freeAt ? answers(503, '1')() : void (freeAt = performance.now() + 20));
  }

  it.each(['a', 'ab', 'abc'])('the pool %s refuses nothing, and uses most of its capacity', async (names) => {
    const targets = [...names];
    const { breaker, call } = pool({ targets }, Object.fromEntries(targets.map((name) => [name, sheds()])));
    for (let step = 0; step < 500; step++) {
      for (let made = 0; made < 3 * targets.length; made++) void call();
      await pass(20);
    }
    const { rejected, successes } = breaker.snapshot().totals;
    expect(rejected).toBe(0);
    expect(successes).toBeGreaterThan(0.8 * 500 * targets.length);
  });

  it('the last one still goes out once it has served nothing for a while', async () => {
    const { breaker, call, faults } = pool({ targets: ['a'] });
    await call();
    faults.a = answers(503, '30');
    await call();
    expect(breaker.state).toBe('closed');
    await pass(30_000);
    await call();
    expect(breaker.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 30_000 });
  });

  it('a stated trip still counts the 503s', async () => {
    const { breaker, call, faults } = pool({ targets: ['a'], ...brittle });
    await call();
    faults.a = answers(503, '1');
    await call();
    expect(breaker.state).toBe('open');
  });
});
