import { describe, expect, it } from '@jest/globals';
import { NotFoundException } from '@nestjs/common';
import type { Breaker } from 'nestjs-firebreak';
import { breakerWith, outcomeOf, pass, play } from '../../../../test/support/calls.js';
import { fail, succeed, useFakeTimers } from '../../../../test/support/ways.js';

useFakeTimers();

async function recovering(steps: string[]): Promise<Breaker> {
  const breaker = breakerWith({ openFor: '1s', recovery: { steps, stepFor: '5s' } });
  await play(breaker, 'F'.repeat(24));
  await pass(1000);
  await play(breaker, 'S');
  return breaker;
}

async function admittedOf100(breaker: Breaker): Promise<number> {
  const before = breaker.snapshot().totals.successes;
  await play(breaker, 'S'.repeat(100));
  return breaker.snapshot().totals.successes - before;
}

describe('a stepped recovery', () => {
  it('admits each stated share for stepFor, and then closes', async () => {
    const breaker = await recovering(['10%', '20%', '75%']);
    for (const percent of [10, 20, 75]) {
      expect(await admittedOf100(breaker)).toBe(percent);
      await pass(4999);
      expect(breaker.snapshot()).toMatchObject({ state: 'recovering', admitting: { share: percent / 100 } });
      await pass(1);
      breaker.snapshot();
    }
    expect(breaker.state).toBe('closed');
  });

  it('does not step up on time alone', async () => {
    const breaker = await recovering(['10%', '50%']);
    await pass(3_600_000);
    expect(breaker.snapshot().admitting).toEqual({ share: 0.1 });
    await play(breaker, 'S');
    expect(breaker.snapshot().admitting).toEqual({ share: 0.5 });
  });

  it('steps up despite a minority of failures', async () => {
    const breaker = await recovering(['50%']);
    await play(breaker, 'SS SS FF'.repeat(20));
    await pass(5000);
    expect(breaker.state).toBe('closed');
  });

  it('takes an ignored call for no failure', async () => {
    const breaker = await recovering(['50%']);
    for (let call = 0; call < 40; call++)
      await outcomeOf(breaker.execute(() => Promise.reject(new NotFoundException())));
    expect(breaker.state).toBe('recovering');
  });

  it('counts one failure for a call, however often it is retried', async () => {
    const breaker = await recovering(['99%']);
    await play(breaker, 'SS');
    await outcomeOf(breaker.execute(fail, { retry: { attempts: 11, delay: 0 } }));
    expect(breaker.snapshot()).toMatchObject({ state: 'recovering', totals: { retries: 10 } });
  });

  it('counts a retry that succeeds', async () => {
    const breaker = await recovering(['99%']);
    await play(breaker, 'SS');
    await breaker.execute(({ attempt }) => (attempt === 1 ? fail() : succeed()), { retry: { delay: 0 } });
    await pass(5000);
    expect(breaker.state).toBe('closed');
  });

  it('opens again at the tenth failure of a step in which half of the calls fail', async () => {
    const breaker = await recovering(['50%']);
    await play(breaker, 'SS FF'.repeat(9) + 'SS');
    expect(breaker.state).toBe('recovering');
    await play(breaker, 'F');
    expect(breaker.snapshot()).toMatchObject({ state: 'open', lastTrip: { rule: 'recoveryFailureRate', value: 0.5 } });
  });

  it('opens again at the second failure once the step has had its time, and restarts from the first step', async () => {
    const breaker = await recovering(['25%', '50%']);
    await play(breaker, 'SSSS');
    await pass(5000);
    await play(breaker, 'FF');
    await pass(5000);
    expect(breaker.snapshot()).toMatchObject({ state: 'recovering', admitting: { share: 0.5 } });
    await play(breaker, 'F');
    expect(breaker.state).toBe('open');
    await pass(1000);
    await play(breaker, 'S');
    expect(breaker.snapshot().admitting).toEqual({ share: 0.25 });
  });
});
