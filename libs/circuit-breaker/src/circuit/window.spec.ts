import { describe, expect, it } from '@jest/globals';
import { breakerWith, outcomeOf, pass, play } from '../../../../test/support/calls.js';
import { after, useFakeTimers } from '../../../../test/support/ways.js';
import { TimeWindow } from './window.js';

useFakeTimers();

describe('a time window', () => {
  it('drops a call when it is as old as the window, with no traffic', async () => {
    const breaker = breakerWith({ trip: false, window: '10s' });
    await play(breaker, 'SF');
    await pass(9999);
    expect(breaker.snapshot().window).toEqual({ calls: 2, failures: 1, failureRate: 0.5, slowCalls: 0 });
    await pass(1);
    expect(breaker.snapshot().window).toEqual({ calls: 0, failures: 0, failureRate: 0, slowCalls: 0 });
  });

  it('slides: a call stays for at least 95% of its length, and never longer than all of it', async () => {
    const breaker = breakerWith({ trip: false, window: '1s' });
    for (let ms = 0; ms < 3000; ms += 10) {
      await play(breaker, 'F');
      const { calls } = breaker.snapshot().window;
      expect(calls).toBeGreaterThanOrEqual(Math.min(ms / 10 + 1, 95));
      expect(calls).toBeLessThanOrEqual(100);
      await pass(10);
    }
  });

  it.each([
    [9999, 'open'],
    [10_000, 'closed'],
  ])('with failures %i ms apart in a 10 s window, failureCount 2 leaves it %s', async (gapMs, state) => {
    const breaker = breakerWith({ trip: { failureCount: 2 }, window: '10s' });
    await play(breaker, 'F');
    await pass(gapMs);
    await play(breaker, 'F');
    expect(breaker.state).toBe(state);
  });

  it('is not stretched when it is stated', async () => {
    const breaker = breakerWith({ trip: { failureRate: '50%' }, window: '10s', minimumCalls: 5 });
    for (let call = 0; call < 20; call++) {
      await play(breaker, 'F');
      await pass(5000);
    }
    expect(breaker.state).toBe('closed');
  });

  it('does not limit a streak', async () => {
    const breaker = breakerWith({ trip: { consecutiveFailures: 2 }, window: '1s' });
    await play(breaker, 'F');
    await pass(3_600_000);
    await play(breaker, 'F');
    expect(breaker.state).toBe('open');
  });
});

describe('the default window', () => {
  it('stretches to hold minimumCalls, so that a quiet service trips too', async () => {
    const breaker = breakerWith({ trip: { failureRate: '50%' }, minimumCalls: 5 });
    for (let call = 0; call < 5; call++) {
      expect(breaker.state).toBe('closed');
      await pass(60_000);
      await play(breaker, 'F');
    }
    expect(breaker.state).toBe('open');
  });

  it('keeps 10 s of calls, and of older ones no more than minimumCalls', async () => {
    const breaker = breakerWith({ trip: false, minimumCalls: 4 });
    await play(breaker, 'SF'.repeat(50));
    await pass(9999);
    expect(breaker.snapshot().window.calls).toBe(100);
    await pass(1);
    expect(breaker.snapshot().window).toMatchObject({ calls: 4, failures: 2 });
  });

  it('does not let an old burst of successes outvote new failures', async () => {
    const breaker = breakerWith({ trip: { failureRate: '50%' } });
    await play(breaker, 'S'.repeat(500));
    await pass(60_000);
    await play(breaker, 'FFFF');
    expect(breaker.state).toBe('closed');
    await play(breaker, 'F');
    expect(breaker.state).toBe('open');
  });
});

describe('a count window', () => {
  it('holds exactly the last calls, however old', async () => {
    const breaker = breakerWith({ trip: false, window: { calls: 4 } });
    const script = 'FFSFSSSSFSFFFFFS';
    for (let played = 1; played <= script.length; played++) {
      await play(breaker, script[played - 1]!);
      await pass(3_600_000);
      const last = script.slice(Math.max(0, played - 4), played);
      expect(breaker.snapshot().window).toMatchObject({
        calls: last.length,
        failures: last.replaceAll('S', '').length,
      });
    }
  });

  it('lowers the default minimumCalls to its size', async () => {
    const breaker = breakerWith({ trip: { failureRate: '100%' }, window: { calls: 3 } });
    await play(breaker, 'FF');
    expect(breaker.state).toBe('closed');
    await play(breaker, 'F');
    expect(breaker.state).toBe('open');
  });
});

it.each([['1s'], [{ calls: 3 }]])('takes a slow call out of window %j with all that it added', async (window) => {
  const trip = { slowCallRate: '30%', slowCallDuration: 300, averageLatency: 100 };
  const breaker = breakerWith({ trip, window, minimumCalls: 3, sustainFor: '1m' });
  void outcomeOf(breaker.execute(after(900)));
  await pass(900);
  expect(breaker.snapshot().window.slowCalls).toBe(1);
  for (let round = 0; round < 3; round++) {
    await pass(60_000);
    await play(breaker, 'SSS');
  }
  expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { calls: 3, slowCalls: 0 } });
});

describe('the sums of a time window', () => {
  it('lose the latency of the calls that leave it', () => {
    const window = new TimeWindow(1000, 0);
    window.record(true, true, 700, 0);
    window.record(false, false, 20, 500);
    window.advance(1000);
    expect(window).toMatchObject({ calls: 1, failures: 0, slowCalls: 0, latencySumMs: 20 });
  });

  it('keep their proportions while an old burst gives way to new calls, and then hold nothing of it', () => {
    const window = new TimeWindow(1000, 4);
    for (let call = 0; call < 20; call++) window.record(call % 2 === 0, call % 2 === 1, 100, 0);
    window.advance(1000);
    expect(window).toMatchObject({ calls: 4, failures: 2, slowCalls: 2, latencySumMs: 400 });
    for (let call = 0; call < 4; call++) window.record(false, false, 1, 1000);
    expect(window).toMatchObject({ calls: 4, failures: 0, slowCalls: 0, latencySumMs: 4 });
  });

  it('lose the calls of a twentieth of its length together, so that a busy window stays small', () => {
    const window = new TimeWindow(1000, 0);
    for (const now of [5000, 5049, 5050]) window.record(true, false, 0, now);
    window.advance(6000);
    expect(window.calls).toBe(1);
  });

  it('go on falling after the window has once been empty', () => {
    const window = new TimeWindow(1000, 0);
    for (const now of [0, 5000]) {
      window.record(true, false, 0, now);
      window.advance(now + 1000);
    }
    expect(window.calls).toBe(0);
  });

  it('carry no rounding error past an empty window', () => {
    const window = new TimeWindow(1000, 0);
    [0.1, 0.2, 0.3].forEach((latencyMs, call) => window.record(false, false, latencyMs, call * 100));
    window.advance(2000);
    expect(window.latencySumMs).toBe(0);
  });
});
