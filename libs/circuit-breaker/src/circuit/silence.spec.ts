import { describe, expect, it, jest } from '@jest/globals';
import { BadRequestException } from '@nestjs/common';
import { CircuitOpenError, type BreakerOptions } from 'nestjs-firebreak';
import { breakerWith, deferred, never, outcomeOf, pass } from '../../../../test/support/calls.js';
import { after, useFakeTimers } from '../../../../test/support/ways.js';
import { LATENCY } from './tuning.js';

useFakeTimers();

/** A breaker that has seen answers of `latencyMs`. Its work takes no signal, so it has no timeout. */
async function warmedUp(latencyMs = 40, options: BreakerOptions = {}) {
  const breaker = breakerWith(options);
  const call = (work, callOptions?) => outcomeOf(breaker.execute(work, callOptions));
  for (let made = 0; made <= LATENCY.firstAnswers; made++) await Promise.all([call(after(latencyMs)), pass(latencyMs)]);
  /** Makes a call every `gapMs`, and returns them. */
  async function traffic(work, calls: number, gapMs = 10) {
    const made = [];
    while (made.length < calls) {
      made.push(call(work));
      await pass(gapMs);
    }
    return made;
  }
  return { breaker, call, traffic };
}

describe('when a dependency stops answering', () => {
  it('new calls are held once 64 are overdue, one a second tests it, and the circuit opens after 10 s', async () => {
    const { breaker, traffic } = await warmedUp();
    const work = jest.fn(never);
    await traffic(work, 100);
    const sent = work.mock.calls.length;
    expect(sent).toBeGreaterThanOrEqual(64);
    const calls = await traffic(work, 900);
    expect(work).toHaveBeenCalledTimes(sent + 9);
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', queued: 1000 - sent - 9 });
    await pass(1500);
    expect(breaker.snapshot()).toMatchObject({ queued: 0, lastTrip: { rule: 'silence' }, totals: { timeouts: 0 } });
    expect(await calls.at(-1)).toBeInstanceOf(CircuitOpenError);
  });

  it('fewer than 64 overdue calls hold no other', async () => {
    const { breaker, traffic } = await warmedUp();
    await traffic(never, 63, 500);
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', inFlight: 63, queued: 0 });
  });

  it('an answer to an overdue call closes the circuit that the silence opened', async () => {
    const { breaker, traffic } = await warmedUp();
    const pause = deferred();
    await traffic(() => pause.promise, 1200);
    expect(breaker.state).not.toBe('closed');
    pause.resolve('ok');
    await pass(0);
    expect(breaker.state).toBe('closed');
  });

  it('a late failure does not close it', async () => {
    const { breaker, traffic } = await warmedUp();
    const gateway = deferred();
    await traffic(() => gateway.promise, 1200);
    gateway.reject(Object.assign(new Error('Gateway Timeout'), { status: 504 }));
    await pass(0);
    expect(breaker.state).toBe('open');
  });

  it('any answer releases the held calls, so a pause of 2 s refuses none', async () => {
    const { breaker, traffic } = await warmedUp();
    const pause = deferred();
    const calls = await traffic(() => pause.promise, 200);
    pause.resolve('ok');
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['ok']));
    await pass(10_000);
    expect([breaker.state, jest.getTimerCount()]).toEqual(['closed', 0]);
  });

  it('a held call leaves with its signal, and is sent while its deadline still leaves it time', async () => {
    const { call, traffic } = await warmedUp();
    await traffic(never, 90);
    const [work, caller] = [jest.fn(never), new AbortController()];
    const calls = [call(work, { signal: caller.signal }), call(after(40), { deadline: 500 })];
    caller.abort('left');
    await pass(500);
    expect(await Promise.all(calls)).toEqual(['left', 'ok']);
    expect(work).not.toHaveBeenCalled();
  });

  it('bad input that is refused before the dependency is asked does not hide the hang', async () => {
    const { breaker, traffic } = await warmedUp();
    let calls = 0;
    await traffic(() => (++calls % 3 === 0 ? Promise.reject(new BadRequestException()) : never()), 1200);
    expect(breaker.snapshot().lastTrip).toMatchObject({ rule: 'silence' });
  });

  it('answers from a cache do not hide it either', async () => {
    const { breaker, traffic } = await warmedUp();
    let calls = 0;
    await traffic(() => (++calls % 30 === 0 ? 'cached' : never()), 2500);
    expect(breaker.snapshot().lastTrip).toMatchObject({ rule: 'silence' });
  });

  it('a stated openFor holds no call, and the circuit still opens', async () => {
    const { breaker, traffic } = await warmedUp(40, { openFor: '1m' });
    const work = jest.fn(never);
    await traffic(work, 1000);
    expect(work).toHaveBeenCalledTimes(1000);
    await pass(1000);
    expect(breaker.state).toBe('open');
  });

  it('a stated trip opens only by its own rule, for which a hung call is a failure', async () => {
    const { breaker, traffic } = await warmedUp(40, { trip: { consecutiveFailures: 5 } });
    await traffic(never, 5);
    await pass(9900);
    expect(breaker.state).toBe('closed');
    await pass(100);
    expect(breaker.snapshot().lastTrip).toMatchObject({ rule: 'consecutiveFailures' });
  });

  it('with nothing learned yet, no call is refused for a minute', async () => {
    const breaker = breakerWith();
    const work = jest.fn(never);
    for (let call = 0; call < 599; call++) {
      void outcomeOf(breaker.execute(work));
      await pass(100);
    }
    expect(work).toHaveBeenCalledTimes(599);
    await pass(3000);
    expect(breaker.snapshot().totals.opens).toBe(1);
  });

  it('an overdue probe holds up no other, and its caller still gets its answer', async () => {
    const { breaker, call, traffic } = await warmedUp();
    await traffic(never, 1200);
    await pass(5000);
    const slow = deferred();
    const probe = call(() => slow.promise);
    await pass(5000);
    expect(await call(() => 'second')).toBe('second');
    slow.resolve('late');
    expect([await probe, breaker.state]).toEqual(['late', 'recovering']);
  });
});

it('learns the latency of each method, so that a slow one is not overdue beside a fast one', async () => {
  const breaker = breakerWith();
  const fast = breaker.wrap(function fast() {
    return after(5)();
  });
  const slow = breaker.wrap(function slow() {
    return after(20_000)();
  });
  for (let made = 0; made <= LATENCY.firstAnswers; made++) await Promise.all([fast(), pass(5)]);
  for (let made = 0; made < 30; made++) {
    void slow();
    await pass(500);
  }
  expect(breaker.snapshot()).toMatchObject({ state: 'closed', inFlight: 30, queued: 0 });
});

it('does not count long polls as hangs while the calls after them are answered', async () => {
  const { breaker, call, traffic } = await warmedUp();
  const polls = Array.from({ length: 30 }, () => call(after(45_000)));
  await traffic(after(40), 500, 100);
  expect(new Set(await Promise.all(polls))).toEqual(new Set(['ok']));
  expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { failures: 0 }, totals: { opens: 0 } });
});
