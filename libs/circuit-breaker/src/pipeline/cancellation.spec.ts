import { describe, expect, it, jest } from '@jest/globals';
import { getEventListeners } from 'node:events';
import type { BreakerOptions } from 'nestjs-firebreak';
import { NEVER, timeout } from 'rxjs';
import { breakerWith, never, pass } from '../../../../test/support/calls.js';
import {
  after,
  fail,
  rig,
  succeed,
  useFakeTimers,
  WAYS_WITH_SIGNALS,
  type Rig,
} from '../../../../test/support/ways.js';

useFakeTimers();

const timedOut = new DOMException('The operation timed out.', 'TimeoutError');

async function giveUpAfter({ call }: Rig, ms: number, reason: unknown = 'left', callers = 1) {
  const caller = new AbortController();
  const results = Promise.all(Array.from({ length: callers }, () => call(never, caller.signal)));
  await pass(ms);
  caller.abort(reason);
  return results;
}

describe.each(WAYS_WITH_SIGNALS)('through $name', (way) => {
  it('neither runs nor counts a call whose signal is already aborted', async () => {
    const { call, events } = rig(way, {}, { fallback: () => 'spare' });
    const work = jest.fn(succeed);
    expect(await call(work, AbortSignal.abort(timedOut))).toBe(timedOut);
    expect([work.mock.calls, events]).toEqual([[], []]);
  });

  it.each([
    ['a plain abort is ignored', new Error('left'), { ignored: 1, failures: 0 }],
    ["the caller's timeout is a failure", timedOut, { ignored: 0, timeouts: 1 }],
  ])('passes the reason to work and caller, with no retry or fallback: %s', async (_, reason, totals) => {
    const { breaker, call } = rig(way, { retry: true }, { fallback: () => 'spare' });
    const [caller, work] = [new AbortController(), jest.fn((_: AbortSignal) => never())];
    const result = call(work, caller.signal);
    caller.abort(reason);
    expect(await result).toBe(reason);
    expect(work.mock.calls.map(([signal]) => signal.reason)).toEqual([reason]);
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals });
    expect(jest.getTimerCount()).toBe(0);
  });

  it("asks classify about the caller's timeout, but not about a plain abort", async () => {
    const classify = jest.fn((_: unknown) => 'ignore' as const);
    const parts = rig(way, { classify });
    await giveUpAfter(parts, 1);
    await giveUpAfter(parts, 1, timedOut);
    expect(classify.mock.calls).toEqual([[{ error: timedOut }]]);
    expect(parts.breaker.snapshot().totals).toMatchObject({ ignored: 2, failures: 0 });
  });

  it.each<[string, BreakerOptions]>([
    ['backing off', { retry: { delay: '1s' } }],
    ['queued in the bulkhead', { bulkhead: { maxConcurrent: 1, maxQueued: 1 } }],
    ['queued for the rate limit', { rateLimit: { limit: 1, per: '1s', maxWait: '5s' } }],
    ['falling back', {}],
  ])('rejects at once while %s, and runs nothing more', async (_, options) => {
    const { breaker, call } = rig(way, options, { fallback: after(500) });
    void call(after(500));
    const [caller, work] = [new AbortController(), jest.fn(fail)];
    const result = call(work, caller.signal);
    await pass(100);
    const runs = work.mock.calls.length;
    caller.abort(timedOut);
    expect(await result).toBe(timedOut);
    await pass(60_000);
    expect(work).toHaveBeenCalledTimes(runs);
    expect(breaker.snapshot()).toMatchObject({ queued: 0, totals: { timeouts: 0 } });
  });

  it.each(['failure', 'retry', 'fallback'])('obeys an abort from a listener on the %s event', async (type) => {
    const fallback = jest.fn(() => 'spare');
    const { registry, breaker, call } = rig(way, { retry: { attempts: 2, delay: 0 } }, { fallback });
    const [caller, work] = [new AbortController(), jest.fn(fail)];
    registry.events$.subscribe((event) => event.type === type && caller.abort('left'));
    expect(await call(work, caller.signal)).toBe('left');
    expect(work).toHaveBeenCalledTimes(type === 'fallback' ? 2 : 1);
    expect([fallback.mock.calls, breaker.snapshot().inFlight]).toEqual([[], 0]);
  });

  it.each([[undefined], [succeed], [fail]])(
    'leaves no listener on a long-lived signal (fallback: %o)',
    async (fallback) => {
      const { breaker, call } = rig(way, { timeout: 100, retry: { delay: 10 } }, { fallback });
      const { signal } = new AbortController();
      const results = [succeed, fail, never].flatMap((work) => Array.from({ length: 5 }, () => call(work, signal)));
      expect(getEventListeners(signal, 'abort')).toHaveLength(1);
      await pass(1000);
      breaker.forceOpen();
      await Promise.all([...results, call(succeed, signal)]);
      expect(getEventListeners(signal, 'abort')).toEqual([]);
    },
  );

  describe('when callers give up on a dependency that hangs', () => {
    const STRICT: BreakerOptions = { timeout: '1s', trip: { consecutiveFailures: 1 }, recovery: 'immediate' };

    it.each(['left', timedOut])('opens the circuit on defaults (reason: %s)', async (reason) => {
      const parts = rig(way);
      for (let calls = 0; calls < 40 && parts.breaker.state === 'closed'; calls++)
        await giveUpAfter(parts, 1000, reason);
      expect(parts.breaker.state).toBe('open');
    });

    it.each([[{}], [{ timeout: false, deadline: '1s' } as const]])(
      'counts once their waits add up to the limit %j',
      async (limits) => {
        const parts = rig(way, { ...STRICT, ...limits });
        for (const ms of [500, 499]) {
          await giveUpAfter(parts, ms);
          await pass(60_000);
        }
        expect(parts.breaker.state).toBe('closed');
        await giveUpAfter(parts, 1);
        expect(parts.breaker.snapshot()).toMatchObject({ state: 'open', totals: { ignored: 2, timeouts: 1 } });
      },
    );

    it('counts waits that overlap once', async () => {
      const parts = rig(way, STRICT);
      await giveUpAfter(parts, 999, 'left', 50);
      expect(parts.breaker.state).toBe('closed');
    });

    it.each([succeed, fail])('counts only the time since the last answer, good or bad (%o)', async (answer) => {
      const parts = rig(way, { ...STRICT, trip: false });
      await giveUpAfter(parts, 900);
      void after(800)().then(() => parts.call(answer));
      await giveUpAfter(parts, 900);
      await giveUpAfter(parts, 899);
      expect(parts.breaker.snapshot().totals.timeouts).toBe(0);
    });

    it('starts afresh when the circuit closes', async () => {
      const parts = rig(way, STRICT);
      for (const ms of [900, 900]) await giveUpAfter(parts, ms);
      parts.breaker.reset();
      await giveUpAfter(parts, 900);
      expect(parts.breaker.state).toBe('closed');
    });

    it('counts nothing where no wait is too long', async () => {
      const parts = rig(way, { ...STRICT, timeout: false });
      await giveUpAfter(parts, 3_600_000);
      expect(parts.breaker.state).toBe('closed');
    });
  });
});

it("opens the circuit when subscribers keep leaving through RxJS's own timeout", async () => {
  const breaker = breakerWith({ timeout: '1s', trip: { consecutiveFailures: 3 } });
  for (let calls = 0; calls < 7; calls++) {
    expect(breaker.state).toBe('closed');
    breaker
      .observe(() => NEVER)
      .pipe(timeout(200))
      .subscribe({ error: () => {} });
    await pass(200);
  }
  expect(breaker.state).toBe('open');
});
