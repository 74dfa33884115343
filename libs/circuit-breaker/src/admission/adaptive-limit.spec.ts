import { describe, expect, it, jest } from '@jest/globals';
import { CircuitOpenError, type Breaker, type BreakerOptions } from 'nestjs-firebreak';
import { breakerWith, deferred, never, outcomeOf, pass, play } from '../../../../test/support/calls.js';
import { after, httpError, useFakeTimers } from '../../../../test/support/ways.js';
import { HOLD, LIMIT, SILENCE, TRIP } from '../circuit/tuning.js';

useFakeTimers();

/** With a stated open time no call waits for a slot, so that the limit shows. */
async function recovering(options: BreakerOptions = { openFor: 250 }): Promise<Breaker> {
  const breaker = breakerWith(options);
  await play(breaker, 'F'.repeat(TRIP.decisiveLead));
  await pass(breaker.snapshot().retryAfterMs);
  await play(breaker, 'S');
  expect(breaker.state).toBe('recovering');
  return breaker;
}

/** Offers calls together, lets them end after 10 ms, and returns how many were admitted. */
async function burst(
  breaker: Breaker,
  size: number,
  end: 'resolve' | 'reject' = 'resolve',
  error: unknown = new Error('down'),
): Promise<number> {
  const answer = deferred();
  const work = jest.fn(() => answer.promise);
  const calls = Array.from({ length: size }, () => outcomeOf(breaker.execute(work)));
  await pass(10);
  answer[end](error);
  await Promise.all(calls);
  return work.mock.calls.length;
}

describe('an adaptive recovery', () => {
  it('admits a few calls at once, and twice as many after each round of answers', async () => {
    const breaker = await recovering();
    const admitted = [];
    for (let round = 0; round < 4; round++) admitted.push(await burst(breaker, 10 * LIMIT.first));
    expect(admitted).toEqual([0, 1, 2, 3].map((round) => LIMIT.first * 2 ** round));
  });

  it('refuses the rest as recovering, and shows how much it admits', async () => {
    const breaker = await recovering();
    const calls = Array.from({ length: 4 * LIMIT.first }, () => outcomeOf(breaker.execute(never)));
    expect(await calls.at(-1)).toBeInstanceOf(CircuitOpenError);
    expect(await calls.at(-1)).toMatchObject({ state: 'recovering' });
    expect(breaker.snapshot().admitting).toEqual({ limit: LIMIT.first, share: expect.closeTo(0.25) });
  });

  it('closes with no wait after enough answers to a caller that waits for each', async () => {
    const breaker = await recovering();
    await play(breaker, 'S'.repeat(LIMIT.calmAnswers - 1));
    expect(breaker.state).toBe('recovering');
    await play(breaker, 'S');
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { calls: 0 } });
  });

  it('closes under concurrent calls only once it has shed nothing for a while', async () => {
    const breaker = await recovering();
    const calmAt = performance.now() + LIMIT.calmMs;
    for (let answers = 0; answers < 2 * LIMIT.calmAnswers;) answers += await burst(breaker, LIMIT.first);
    await pass(calmAt - performance.now() - 1);
    expect(breaker.state).toBe('recovering');
    await pass(1);
    expect(breaker.state).toBe('closed');
  });

  it('closes after a time without traffic, counted from the last failure', async () => {
    const [idle, failed] = [await recovering(), await recovering()];
    await pass(LIMIT.idleMs / 2);
    await play(failed, 'U');
    await pass(LIMIT.idleMs / 2);
    expect([idle.state, failed.state]).toEqual(['closed', 'recovering']);
    await pass(LIMIT.idleMs / 2);
    expect(failed.state).toBe('closed');
  });

  it('bears a stray failure, and opens again when failures pile up', async () => {
    const breaker = await recovering();
    await play(breaker, 'U');
    await play(breaker, 'SS');
    let failures = 0;
    for (; breaker.state === 'recovering' && failures < TRIP.decisiveLead; failures++) {
      await pass(1000);
      await play(breaker, 'U');
    }
    expect(failures).toBeGreaterThan(LIMIT.congestion);
    expect(breaker.snapshot()).toMatchObject({
      state: 'open',
      lastTrip: { rule: 'recoveryFailures', value: failures },
    });
  });

  it('on self-tuned options lets a batch wait for the probe and for slots, and refuses none of it', async () => {
    const breaker = breakerWith();
    await play(breaker, 'U'.repeat(TRIP.decisiveLead));
    await pass(30_000);
    const work = jest.fn(after(20));
    const batch = Promise.all(Array.from({ length: 500 }, () => breaker.execute(work)));
    expect([work.mock.calls.length, breaker.snapshot().queued]).toEqual([1, 499]);
    // One at a time they would take 10 s.
    await pass(1000);
    expect(await batch).toHaveLength(500);
  });

  it('refuses the calls that waited for a probe as soon as it has failed, and one more has had its try', async () => {
    const breaker = breakerWith();
    await play(breaker, 'U'.repeat(TRIP.decisiveLead));
    await pass(breaker.snapshot().retryAfterMs);
    const work = jest.fn(after(20, () => Promise.reject(httpError(503))));
    const calls = Array.from({ length: 4 }, () => outcomeOf(breaker.execute(work)));
    await pass(40);
    expect((await Promise.all(calls)).slice(2)).toMatchObject([{ state: 'open' }, { state: 'open' }]);
    expect(work).toHaveBeenCalledTimes(2);
  });

  it('sends a call that has waited its longest for a slot, since nothing has failed', async () => {
    const breaker = await recovering({});
    for (let call = 0; call <= LIMIT.first; call++) void breaker.execute(never);
    await pass(HOLD.longestMs - 1);
    expect(breaker.snapshot()).toMatchObject({ queued: 1, inFlight: LIMIT.first });
    await pass(1);
    expect(breaker.snapshot()).toMatchObject({ queued: 0, inFlight: LIMIT.first + 1 });
  });

  it.each([{}, { timeout: '15s' }])('with %j refuses none of a batch whose answers are slow', async (options) => {
    const breaker = await recovering(options);
    const calls = Array.from({ length: 400 }, () => outcomeOf(breaker.execute(after(6000))));
    await pass(21_000);
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['ok']));
  });

  it('counts the calls that wait as not admitted', async () => {
    const breaker = await recovering({});
    for (let call = 0; call < 4 * LIMIT.first; call++) void breaker.execute(never);
    expect(breaker.snapshot().admitting).toEqual({ limit: LIMIT.first, share: expect.closeTo(0.25) });
  });

  it('still opens on a stated rule', async () => {
    const breaker = await recovering({ trip: { consecutiveFailures: 2 }, openFor: 250 });
    await play(breaker, 'FF');
    expect(breaker.snapshot()).toMatchObject({ state: 'open', lastTrip: { rule: 'consecutiveFailures' } });
  });

  it('ends when every call is ignored', async () => {
    class Harmless extends Error {}
    const breaker = await recovering({ openFor: 250, ignoreErrors: [Harmless] });
    for (let round = 0; round < LIMIT.calmAnswers; round++)
      expect(await burst(breaker, LIMIT.first, 'reject', new Harmless())).toBe(LIMIT.first);
    await pass(LIMIT.calmMs);
    expect(breaker.state).toBe('closed');
  });

  it('gets back the slots of calls that never settle', async () => {
    const breaker = await recovering({ openFor: 250, timeout: false });
    for (let call = 0; call < LIMIT.first; call++) void breaker.execute(never);
    // Refused calls keep it from closing meanwhile.
    for (let round = 0; round < 10; round++) {
      await pass(SILENCE.longestMs / 10 - 10);
      expect(await burst(breaker, 10)).toBe(0);
    }
    expect(await burst(breaker, 2 * LIMIT.first)).toBe(LIMIT.first);
  });

  it('gives way to an override', async () => {
    const breaker = await recovering();
    breaker.forceClosed();
    expect(await burst(breaker, 100, 'reject')).toBe(100);
    expect(breaker.state).toBe('forced-closed');
  });
});
