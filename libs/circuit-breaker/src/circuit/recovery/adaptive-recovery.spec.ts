import { describe, expect, it, jest } from '@jest/globals';
import { CircuitOpenError, type Breaker, type BreakerOptions } from 'nestjs-firebreak';
import { breakerWith, deferred, never, outcomeOf, pass, play } from '../../../../../test/support/calls.js';
import { useFakeTimers } from '../../../../../test/support/ways.js';

useFakeTimers();

async function recovering(options?: BreakerOptions): Promise<Breaker> {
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
  it('admits 4 calls at once, and three times as many after each round of answers', async () => {
    const breaker = await recovering();
    const admitted = [];
    for (let round = 0; round < 4; round++) admitted.push(await burst(breaker, 100));
    expect(admitted).toEqual([4, 12, 36, 100]);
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
    for (const size of [12, 12]) await burst(breaker, size);
    await pass(1979);
    expect(breaker.state).toBe('recovering');
    await pass(1);
    expect(breaker.state).toBe('closed');
  });

  it('closes after a minute without traffic, unless a failure is outstanding', async () => {
    const [idle, failed] = [await recovering(), await recovering()];
    await play(failed, 'F');
    await pass(60_000);
    expect([idle.state, failed.state]).toEqual(['closed', 'recovering']);
  });

  it('bears a stray failure, and opens again when failures pile up', async () => {
    const breaker = await recovering();
    await play(breaker, 'FSS' + 'F'.repeat(8));
    expect(breaker.state).toBe('recovering');
    await play(breaker, 'F');
    expect(breaker.snapshot()).toMatchObject({ state: 'open', lastTrip: { rule: 'recoveryFailures', value: 9 } });
  });

  it('ramps more gently after a relapse', async () => {
    const breaker = await recovering();
    await play(breaker, 'F'.repeat(9));
    await pass(60_000);
    await play(breaker, 'S');
    expect([await burst(breaker, 100), await burst(breaker, 100)]).toEqual([4, 6]);
  });

  it('still opens on a stated rule', async () => {
    const breaker = await recovering({ trip: { consecutiveFailures: 2 }, openFor: 250 });
    await play(breaker, 'FF');
    expect(breaker.snapshot()).toMatchObject({ state: 'open', lastTrip: { rule: 'consecutiveFailures' } });
  });

  it('gets back the slots of ignored calls, and learns nothing from them', async () => {
    class Harmless extends Error {}
    const breaker = await recovering({ ignoreErrors: [Harmless] });
    for (let round = 0; round < 5; round++) expect(await burst(breaker, 10, 'reject', new Harmless())).toBe(4);
    expect(breaker.state).toBe('recovering');
  });

  it('gets back the slots of calls that never settle after 60 s', async () => {
    const breaker = await recovering({ timeout: false });
    for (let call = 0; call < 4; call++) void breaker.execute(never);
    await pass(59_990);
    expect(await burst(breaker, 10)).toBe(0);
    expect(await burst(breaker, 10)).toBe(4);
  });

  it('gives way to an override', async () => {
    const breaker = await recovering();
    breaker.forceClosed();
    expect(await burst(breaker, 100, 'reject')).toBe(100);
    expect(breaker.state).toBe('forced-closed');
  });
});
