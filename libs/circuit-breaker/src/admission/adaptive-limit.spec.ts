import { describe, expect, it, jest } from '@jest/globals';
import { CircuitOpenError, type Breaker, type BreakerOptions } from 'nestjs-firebreak';
import { breakerWith, deferred, never, outcomeOf, pass, play } from '../../../../test/support/calls.js';
import { after, httpError, useFakeTimers } from '../../../../test/support/ways.js';

useFakeTimers();

/** With a stated open time no call waits for a slot, so that the limit shows. */
async function recovering(options: BreakerOptions = { openFor: 250 }): Promise<Breaker> {
  const breaker = breakerWith(options);
  await play(breaker, 'F'.repeat(24));
  await pass(250);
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
  it('admits 4 calls at once, and twice as many after each round of answers', async () => {
    const breaker = await recovering();
    const admitted = [];
    for (let round = 0; round < 4; round++) admitted.push(await burst(breaker, 100));
    expect(admitted).toEqual([4, 8, 16, 32]);
  });

  it('refuses the rest as recovering, and shows how much it admits', async () => {
    const breaker = await recovering();
    const calls = Array.from({ length: 16 }, () => outcomeOf(breaker.execute(never)));
    expect(await calls[15]).toBeInstanceOf(CircuitOpenError);
    expect(await calls[15]).toMatchObject({ state: 'recovering' });
    expect(breaker.snapshot().admitting).toEqual({ limit: 4, share: expect.closeTo(0.25) });
  });

  it('closes after 12 answers to a caller that waits for each', async () => {
    const breaker = await recovering();
    await play(breaker, 'S'.repeat(11));
    expect(breaker.state).toBe('recovering');
    await play(breaker, 'S');
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { calls: 0 } });
  });

  it('closes under concurrent calls once it has shed nothing for 2 s', async () => {
    const breaker = await recovering();
    for (const size of [4, 8, 12]) await burst(breaker, size);
    await pass(1969);
    expect(breaker.state).toBe('recovering');
    await pass(1);
    expect(breaker.state).toBe('closed');
  });

  it('closes after 30 s without traffic, counted from the last failure', async () => {
    const [idle, failed] = [await recovering(), await recovering()];
    await pass(10_000);
    await play(failed, 'U');
    await pass(20_000);
    expect([idle.state, failed.state]).toEqual(['closed', 'recovering']);
    await pass(10_000);
    expect(failed.state).toBe('closed');
  });

  it('bears a stray failure, and opens again when failures pile up', async () => {
    const breaker = await recovering();
    await play(breaker, 'U');
    await play(breaker, 'SS');
    for (let calls = 0; calls < 8; calls++) await Promise.all([play(breaker, 'U'), pass(1000)]);
    expect(breaker.state).toBe('recovering');
    await play(breaker, 'U');
    expect(breaker.snapshot()).toMatchObject({ state: 'open', lastTrip: { rule: 'recoveryFailures', value: 9 } });
  });

  it('on self-tuned options lets a batch wait for the probe and for slots, and refuses none of it', async () => {
    const breaker = breakerWith();
    await play(breaker, 'U'.repeat(24));
    await pass(30_000);
    const work = jest.fn(after(20));
    const batch = Promise.all(Array.from({ length: 500 }, () => breaker.execute(work)));
    expect([work.mock.calls.length, breaker.snapshot().queued]).toEqual([1, 499]);
    await pass(200);
    expect(await batch).toHaveLength(500);
  });

  it('refuses the calls that waited for a probe as soon as it has failed, and one more has had its try', async () => {
    const breaker = breakerWith();
    await play(breaker, 'U'.repeat(24));
    await pass(250);
    const work = jest.fn(after(20, () => Promise.reject(httpError(503))));
    const calls = Array.from({ length: 4 }, () => outcomeOf(breaker.execute(work)));
    await pass(40);
    expect((await Promise.all(calls)).slice(2)).toMatchObject([{ state: 'open' }, { state: 'open' }]);
    expect(work).toHaveBeenCalledTimes(2);
  });

  it('sends a call that has waited 10 s for a slot, since nothing has failed', async () => {
    const breaker = await recovering({});
    for (let call = 0; call < 5; call++) void breaker.execute(never);
    await pass(9999);
    expect(breaker.snapshot()).toMatchObject({ queued: 1, inFlight: 4 });
    await pass(1);
    expect(breaker.snapshot()).toMatchObject({ queued: 0, inFlight: 5 });
  });

  it.each([{}, { timeout: '15s' }])('with %j refuses none of a batch whose answers are slow', async (options) => {
    const breaker = await recovering(options);
    const calls = Array.from({ length: 400 }, () => outcomeOf(breaker.execute(after(6000))));
    await pass(21_000);
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['ok']));
  });

  it('counts the calls that wait as not admitted', async () => {
    const breaker = await recovering({});
    for (let call = 0; call < 16; call++) void breaker.execute(never);
    expect(breaker.snapshot().admitting).toEqual({ limit: 4, share: expect.closeTo(0.25) });
  });

  it('still opens on a stated rule', async () => {
    const breaker = await recovering({ trip: { consecutiveFailures: 2 }, openFor: 250 });
    await play(breaker, 'FF');
    expect(breaker.snapshot()).toMatchObject({ state: 'open', lastTrip: { rule: 'consecutiveFailures' } });
  });

  it('ends when every call is ignored', async () => {
    class Harmless extends Error {}
    const breaker = await recovering({ openFor: 250, ignoreErrors: [Harmless] });
    for (let round = 0; round < 5; round++) expect(await burst(breaker, 4, 'reject', new Harmless())).toBe(4);
    await pass(2000);
    expect(breaker.state).toBe('closed');
  });

  it('gets back the slots of calls that never settle after 60 s', async () => {
    const breaker = await recovering({ openFor: 250, timeout: false });
    for (let call = 0; call < 4; call++) void breaker.execute(never);
    // Refused calls keep it from closing meanwhile.
    for (let round = 0; round < 3; round++) {
      await pass(19_990);
      expect(await burst(breaker, 10)).toBe(0);
    }
    expect(await burst(breaker, 10)).toBe(4);
  });

  it('gives way to an override', async () => {
    const breaker = await recovering();
    breaker.forceClosed();
    expect(await burst(breaker, 100, 'reject')).toBe(100);
    expect(breaker.state).toBe('forced-closed');
  });
});
