import { describe, expect, it } from '@jest/globals';
import { NotFoundException } from '@nestjs/common';
import type { Breaker } from 'nestjs-firebreak';
import { breakerWith, never, outcomeOf, pass, play } from '../../../../../test/support/calls.js';
import { after, fail, rig, succeed, useFakeTimers, WAYS } from '../../../../../test/support/ways.js';

useFakeTimers();

async function take(breaker: Breaker, ms: number, end: () => Promise<unknown> = succeed) {
  const call = outcomeOf(breaker.execute(after(ms, end)));
  await pass(ms);
  await call;
}

describe.each(WAYS)('through $name', (way) => {
  it.each([
    [{ failureRate: '50%' }, 'SSFF', 0.5],
    [{ failureRate: '50%' }, 'FFSS', 0.5],
    [{ failureRate: '100%' }, 'FFFF', 1],
    [{ failureCount: 3 }, 'FSSSSFSSF', 3],
    [{ consecutiveFailures: 3 }, 'FFS FFS FFF', 3],
  ])('%j opens on the last call of %s, and no sooner', async (trip, script, value) => {
    const { breaker, play } = rig(way, { trip, minimumCalls: 4 });
    await play(script.slice(0, -1));
    expect(breaker.state).toBe('closed');
    await play(script.slice(-1));
    expect(breaker.snapshot()).toMatchObject({
      state: 'open',
      lastTrip: { rule: Object.keys(trip)[0], value, threshold: value },
    });
  });
});

describe('counts and rates', () => {
  it('trips at equality for every whole percentage, whatever floating point makes of it', async () => {
    for (let percent = 1; percent <= 100; percent++) {
      const breaker = breakerWith({ trip: { failureRate: `${percent}%` }, minimumCalls: 100 });
      await play(breaker, 'S'.repeat(100 - percent) + 'F'.repeat(percent));
      expect([percent, breaker.state]).toEqual([percent, 'open']);
    }
  });

  it('stays closed just below the rate', async () => {
    const breaker = breakerWith({ trip: { failureRate: '50%' }, minimumCalls: 4 });
    await play(breaker, 'SSS' + 'FS'.repeat(50));
    expect(breaker.state).toBe('closed');
  });

  it('needs 10 calls for a rate, unless told otherwise', async () => {
    const breaker = breakerWith({ trip: { failureRate: '50%' } });
    await play(breaker, 'F'.repeat(9));
    expect(breaker.state).toBe('closed');
    await play(breaker, 'F');
    expect(breaker.state).toBe('open');
  });

  it.each([{ consecutiveFailures: 1 }, { failureCount: 1 }])(
    'does not hold %j back for lack of calls',
    async (trip) => {
      const breaker = breakerWith({ trip, minimumCalls: 100, minimumCallsPerSecond: 100 });
      await play(breaker, 'F');
      expect(breaker.state).toBe('open');
    },
  );

  it('lets an ignored call neither break nor lengthen a streak', async () => {
    const breaker = breakerWith({ trip: { consecutiveFailures: 2 } });
    await play(breaker, 'F');
    await outcomeOf(breaker.execute(() => Promise.reject(new NotFoundException())));
    expect(breaker.state).toBe('closed');
    await play(breaker, 'F');
    expect(breaker.state).toBe('open');
  });

  it('counts a timeout as a failure', async () => {
    const breaker = breakerWith({ trip: { consecutiveFailures: 2 }, timeout: 100 });
    await play(breaker, 'F');
    void outcomeOf(breaker.execute(never));
    await pass(100);
    expect(breaker.state).toBe('open');
  });

  it.each([
    ['FFF', 'consecutiveFailures'],
    ['FSFSFSF', 'failureCount'],
  ])('opens on whichever rule is reached first: %s by %s', async (script, rule) => {
    const breaker = breakerWith({ trip: { consecutiveFailures: 3, failureCount: 4, failureRate: '90%' } });
    await play(breaker, script);
    expect(breaker.snapshot().lastTrip?.rule).toBe(rule);
  });

  it('applies no rule but the stated ones', async () => {
    const breaker = breakerWith({ trip: { averageLatency: '1s' } });
    await play(breaker, 'F'.repeat(200));
    expect(breaker.state).toBe('closed');
  });

  it('never opens with trip: false, and still keeps its window', async () => {
    const breaker = breakerWith({ trip: false });
    await play(breaker, 'F'.repeat(200));
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { calls: 200, failures: 200 } });
  });
});

describe('latency rules', () => {
  it('calls a call slow from slowCallDuration on, whether it succeeds or fails', async () => {
    const breaker = breakerWith({ trip: { slowCallRate: '50%', slowCallDuration: 100 }, minimumCalls: 4 });
    await take(breaker, 99);
    await take(breaker, 99, fail);
    await take(breaker, 100, fail);
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { slowCalls: 1 } });
    await take(breaker, 100);
    expect(breaker.snapshot().lastTrip).toMatchObject({ rule: 'slowCallRate', value: 0.5, threshold: 0.5 });
  });

  it('counts a timed-out call as slow', async () => {
    const breaker = breakerWith({ trip: { slowCallRate: 1, slowCallDuration: 100 }, minimumCalls: 1, timeout: 200 });
    void outcomeOf(breaker.execute(never));
    await pass(200);
    expect(breaker.state).toBe('open');
  });

  it.each([
    [[50, 50, 199], 'closed'],
    [[50, 50, 200], 'open'],
    [[900, 900], 'closed'],
  ])('with averageLatency 100 and minimumCalls 3, %j leaves it %s', async (latencies, state) => {
    const breaker = breakerWith({ trip: { averageLatency: 100 }, minimumCalls: 3 });
    for (const ms of latencies) await take(breaker, ms);
    expect(breaker.state).toBe(state);
    expect(breaker.snapshot().lastTrip?.rule).toBe(state === 'open' ? 'averageLatency' : undefined);
  });
});

describe('minimumCallsPerSecond', () => {
  it('holds a rate back until the window has that much traffic', async () => {
    const breaker = breakerWith({ trip: { failureRate: '50%' }, window: '10s', minimumCallsPerSecond: 2 });
    await play(breaker, 'F'.repeat(19));
    expect(breaker.state).toBe('closed');
    await play(breaker, 'F');
    expect(breaker.state).toBe('open');
  });

  it.each([[undefined], ['10s'], [{ calls: 10 }]])('tells a trickle from traffic with window %j', async (window) => {
    const breaker = breakerWith({ trip: { failureRate: '50%' }, window, minimumCallsPerSecond: 2, openFor: '1h' });
    for (const [gapMs, state] of [
      [1000, 'closed'],
      [250, 'open'],
    ] as const) {
      for (let call = 0; call < 40; call++) await take(breaker, gapMs, fail);
      expect(breaker.state).toBe(state);
    }
  });
});

describe('sustainFor', () => {
  it('opens at the first outcome that finds the rule breached for that long', async () => {
    const breaker = breakerWith({ trip: { consecutiveFailures: 2 }, sustainFor: '1s' });
    await play(breaker, 'F');
    await pass(5000);
    await play(breaker, 'FFFF');
    await take(breaker, 999, fail);
    expect(breaker.state).toBe('closed');
    await take(breaker, 1, fail);
    expect(breaker.snapshot()).toMatchObject({ state: 'open', lastTrip: { value: 7, threshold: 2 } });
  });

  it('lets a passing spike go, and starts the next one from zero', async () => {
    const breaker = breakerWith({ trip: { failureRate: '50%' }, window: { calls: 4 }, sustainFor: '1s' });
    await play(breaker, 'FFFF');
    await pass(900);
    await play(breaker, 'SSSS FFFF');
    await take(breaker, 999, fail);
    expect(breaker.state).toBe('closed');
    await take(breaker, 1, fail);
    expect(breaker.state).toBe('open');
  });

  it('does not join two spikes whose window emptied in between', async () => {
    const breaker = breakerWith({ trip: { failureCount: 1 }, window: '10s', sustainFor: '5s' });
    await play(breaker, 'F');
    await pass(3_600_000);
    await play(breaker, 'F');
    expect(breaker.state).toBe('closed');
  });

  it('forgets a breach when the circuit is reset', async () => {
    const breaker = breakerWith({ trip: { consecutiveFailures: 1 }, sustainFor: '1s' });
    await play(breaker, 'F');
    await pass(1000);
    breaker.reset();
    await play(breaker, 'F');
    expect(breaker.state).toBe('closed');
  });
});
