import { describe, expect, it, jest } from '@jest/globals';
import { CallTimeoutError } from 'nestjs-firebreak';
import { breakerWith, deferred, never, outcomeOf, pass } from '../../../../test/support/calls.js';
import { after, fail, rig, succeed, useFakeTimers, WAYS, WAYS_WITH_SIGNALS } from '../../../../test/support/ways.js';

useFakeTimers();

describe.each(WAYS)('through $name', (way) => {
  it.each([
    [{ timeout: '2s' }, undefined, 2000],
    [{ timeout: '2s' }, { timeout: '3s' }, 3000],
    [{ timeout: false, deadline: '1m' }, undefined, 60_000],
    [{ timeout: '2s' }, { deadline: 500 }, 500],
  ] as const)('with %j and %j gives up after exactly %i ms', async (options, site, timeoutMs) => {
    const { breaker, call } = rig(way, options, site);
    const result = call(never);
    await pass(timeoutMs - 1);
    expect(breaker.snapshot().inFlight).toBe(1);
    await pass(1);
    expect(await result).toBeInstanceOf(CallTimeoutError);
    expect(await result).toMatchObject({ timeoutMs, message: expect.stringContaining('may still complete') });
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { failures: 1, timeouts: 1 } });
  });

  it('waits for ever with timeout: false', async () => {
    const result = rig(way, { timeout: false }).call(after(86_400_000));
    await pass(86_400_000);
    expect(await result).toBe('ok');
  });

  it('times overlapping calls each from its own start', async () => {
    const { call } = rig(way, { timeout: 100 });
    const start = Date.now();
    const ends = [];
    for (const work of [after(50), never, after(10), never]) {
      ends.push(call(work).then(() => Date.now() - start));
      await pass(30);
    }
    await pass(100);
    expect(await Promise.all(ends)).toEqual([50, 130, 70, 190]);
  });

  describe.each(['timeout', 'deadline'])('after the %s', (limit) => {
    it.each(['resolve', 'reject'] as const)('counts no late %s, and falls back once', async (end) => {
      const fallback = jest.fn((_: unknown) => 'spare');
      const { breaker, call } = rig(way, { [limit]: 100 }, { fallback });
      const late = deferred();
      const result = call(() => late.promise);
      await pass(100);
      late[end](new Error('late'));
      await pass(20_000);
      expect(await result).toBe('spare');
      expect(fallback.mock.calls.map(([error]) => error)).toEqual([expect.any(CallTimeoutError)]);
      expect(breaker.snapshot()).toMatchObject({
        inFlight: 0,
        window: { calls: limit === 'timeout' ? 1 : 0 },
        totals: { successes: 0, failures: 1 },
      });
    });

    it('does not limit the fallback', async () => {
      const result = rig(way, { [limit]: 100 }, { fallback: after(60_000) }).call(never);
      await pass(60_100);
      expect(await result).toBe('ok');
    });
  });

  it('counts retries and their waits toward the deadline', async () => {
    const { breaker, call } = rig(way, {
      timeout: 100,
      deadline: 350,
      retry: { attempts: 9, delay: 50, factor: 1, jitter: 0 },
    });
    const result = call(never);
    await pass(350);
    expect(await result).toMatchObject({ timeoutMs: 350 });
    expect(breaker.snapshot().totals).toMatchObject({ timeouts: 3, retries: 2 });
    expect(jest.getTimerCount()).toBe(0);
  });

  it('counts queueing toward the deadline, but not toward the timeout or against the dependency', async () => {
    const { registry, breaker, call } = rig(way, { timeout: 100, bulkhead: { maxConcurrent: 1, maxQueued: 2 } });
    const hurried = way.bind(registry, 'test', { deadline: 50 });
    const results = Promise.all([call(after(90)), outcomeOf(hurried(succeed)), call(after(90))]);
    await pass(180);
    expect(await results).toEqual(['ok', expect.objectContaining({ timeoutMs: 50 }), 'ok']);
    expect(breaker.snapshot().totals).toMatchObject({ successes: 2, failures: 0 });
  });

  it('leaves no timer behind once the open time is over', async () => {
    const { breaker, call } = rig(way, { deadline: '1m', trip: { consecutiveFailures: 1 }, retry: true });
    for (const work of [succeed, fail, succeed]) {
      await call(work);
      expect(jest.getTimerCount()).toBe(breaker.state === 'open' ? 1 : 0);
    }
    expect(breaker.state).toBe('open');
    await pass(1000);
    expect(jest.getTimerCount()).toBe(0);
  });
});

describe.each(WAYS_WITH_SIGNALS)('signals through $name', (way) => {
  it('gives each attempt its own, and aborts only the one that timed out', async () => {
    const signals: AbortSignal[] = [];
    const result = rig(way, { timeout: 100, deadline: '1s', retry: { delay: 0 } }).call((signal) =>
      [never, fail, succeed][signals.push(signal) - 1]!(),
    );
    await pass(20_000);
    expect(await result).toBe('ok');
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, false, false]);
    expect(signals[0]!.reason).toBeInstanceOf(CallTimeoutError);
  });

  it('aborts the running attempt at the deadline, with the error that the caller gets', async () => {
    const work = jest.fn((_: AbortSignal) => never());
    const result = rig(way, { deadline: 100 }).call(work);
    await pass(100);
    expect(work.mock.calls[0]![0].reason).toBe(await result);
  });
});

it('gives an aborted signal to work that first asks for it after the timeout', async () => {
  let signal: AbortSignal | undefined;
  void outcomeOf(
    breakerWith({ timeout: 100 }).execute((attempt) => after(200)().then(() => (signal = attempt.signal))),
  );
  await pass(200);
  expect(signal?.reason).toBeInstanceOf(CallTimeoutError);
});

it('keeps the bulkhead slot of timed-out work until it settles', async () => {
  const breaker = breakerWith({ timeout: 100, bulkhead: { maxConcurrent: 1 } });
  void outcomeOf(breaker.execute(after(200, fail)));
  await pass(199);
  await expect(breaker.execute(succeed)).rejects.toMatchObject({ code: 'BULKHEAD_FULL' });
  await pass(1);
  expect(await breaker.execute(succeed)).toBe('ok');
});

it('shares one timer among the calls in flight, and sets none for a call that has no time limit', () => {
  const breaker = breakerWith();
  for (let calls = 0; calls < 1000; calls++) void breaker.execute(never);
  expect(jest.getTimerCount()).toBe(0);
  for (let calls = 0; calls < 1000; calls++) void breaker.execute(({ signal }) => never(signal));
  expect(jest.getTimerCount()).toBe(1);
});

it('follows the clock when a test installs new fake timers', async () => {
  const breaker = breakerWith({ timeout: 100 });
  void breaker.execute(never);
  jest.useRealTimers();
  jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', 'performance'] });
  const result = outcomeOf(breaker.execute(never));
  await pass(100);
  expect(await result).toBeInstanceOf(CallTimeoutError);
});
