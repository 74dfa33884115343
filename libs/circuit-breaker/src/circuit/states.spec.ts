import { describe, expect, it, jest } from '@jest/globals';
import { CircuitOpenError, type BreakerOptions } from 'nestjs-firebreak';
import { breakerWith, deferred, outcomeOf, pass, play } from '../../../../test/support/calls.js';
import { rig, succeed, useFakeTimers, WAYS } from '../../../../test/support/ways.js';
import { backoffMs } from './backoff.js';

useFakeTimers();

const TEXTBOOK: BreakerOptions = { trip: { consecutiveFailures: 1 }, openFor: '10s', recovery: 'immediate' };

describe.each(WAYS)('through $name', (way) => {
  it('refuses without running the work while open, and says for how long', async () => {
    const { breaker, call, play } = rig(way, TEXTBOOK);
    await play('F');
    await pass(4000);
    const work = jest.fn(succeed);
    const error = await call(work);
    expect(error).toBeInstanceOf(CircuitOpenError);
    expect(error).toMatchObject({ code: 'CIRCUIT_OPEN', breaker: 'test', state: 'open', retryAfterMs: 6000 });
    expect(work).not.toHaveBeenCalled();
    expect(breaker.snapshot()).toMatchObject({ window: { calls: 1 }, totals: { rejected: 1, failures: 1 } });
  });

  it.each([{ consecutiveFailures: 3 }, { failureCount: 3 }, { failureRate: '100%' }])(
    'takes as many failures for the fifth trip of %j as for the first',
    async (trip) => {
      const { breaker, play } = rig(way, { ...TEXTBOOK, trip, minimumCalls: 3, window: '1h' });
      for (let round = 0; round < 5; round++) {
        await play('FF');
        expect(breaker.state).toBe('closed');
        await play('F FFFF');
        expect(breaker.snapshot()).toMatchObject({ state: 'open', window: { calls: 3 } });
        await pass(10_000);
        await play('S');
        expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { calls: 0 } });
      }
    },
  );

  it.each([
    ['resolve', 5000, '', 'open'],
    ['reject', 5000, '', 'open'],
    ['resolve', 10_000, '', 'half-open'],
    ['reject', 10_000, '', 'half-open'],
    ['reject', 10_000, 'S', 'closed'],
  ] as const)('lets a late %s after %i ms "%s" reach its caller and leave it %s', async (end, ms, script, state) => {
    const { breaker, call, play } = rig(way, { ...TEXTBOOK, timeout: false });
    const late = deferred();
    const result = call(() => late.promise);
    await play('F');
    await pass(ms);
    await play(script);
    const { since, retryAfterMs, window } = breaker.snapshot();
    late[end]('late');
    expect(await result).toBe('late');
    expect(breaker.snapshot()).toMatchObject({ state, since, retryAfterMs, window });
  });

  it('holds forced-open until reset, whatever time passes or results arrive', async () => {
    const { breaker, call } = rig(way, TEXTBOOK);
    const early = deferred();
    const result = call(() => early.promise);
    breaker.forceOpen();
    early.resolve('ok');
    expect(await result).toBe('ok');
    await pass(86_400_000);
    expect(await call(succeed)).toMatchObject({ code: 'CIRCUIT_OPEN', state: 'forced-open' });
    breaker.reset();
    expect(await call(succeed)).toBe('ok');
  });

  it('holds forced-closed until reset, which starts a clean window', async () => {
    const { breaker, play } = rig(way, { ...TEXTBOOK, trip: { failureCount: 2 } });
    await play('FF');
    breaker.forceClosed();
    await pass(86_400_000);
    await play('F'.repeat(50));
    expect(breaker.snapshot()).toMatchObject({ state: 'forced-closed', totals: { failures: 52, rejected: 0 } });
    breaker.reset();
    await play('F');
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { calls: 1 } });
  });

  it('goes through every state with observeOnly, and refuses nothing', async () => {
    const { breaker, call, play } = rig(way, { ...TEXTBOOK, observeOnly: true });
    await play('F');
    expect(await call(succeed)).toBe('ok');
    expect(breaker.state).toBe('open');
    await pass(10_000);
    expect(await Promise.all([call(succeed), call(succeed)])).toEqual(['ok', 'ok']);
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', totals: { successes: 3, rejected: 0, opens: 1 } });
  });
});

describe('the open time', () => {
  it('ends exactly, with no traffic, and reading the state uses no probe', async () => {
    const breaker = breakerWith(TEXTBOOK);
    await play(breaker, 'F');
    await pass(9999);
    expect(breaker.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 1 });
    await pass(1);
    expect([breaker.state, breaker.state, breaker.snapshot().probes]).toEqual(['half-open', 'half-open', 0]);
    expect(await breaker.execute(succeed)).toBe('ok');
  });

  it.each([3_600_000, -3_600_000])('is not moved by a jump of %i ms in the wall clock', async (jumpMs) => {
    const breaker = breakerWith({ ...TEXTBOOK, trip: { failureCount: 2 }, window: '5s' });
    for (let failure = 0; failure < 2; failure++) {
      await play(breaker, 'F');
      jest.setSystemTime(Date.now() + jumpMs);
    }
    expect(breaker.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 10_000 });
    await pass(10_000);
    expect(breaker.state).toBe('half-open');
  });

  async function openTimes(openFor: BreakerOptions['openFor'], script: string) {
    const breaker = breakerWith({ ...TEXTBOOK, openFor });
    const times = [];
    for (const step of script) {
      await play(breaker, step);
      times.push(breaker.snapshot().retryAfterMs);
      await pass(times.at(-1)!);
    }
    return times;
  }

  it('stays the same when it is a duration', async () => {
    expect(await openTimes('3s', 'FFF')).toEqual([3000, 3000, 3000]);
  });

  it('grows by factor with each failed probe up to max, and starts over after a recovery', async () => {
    const openFor = { initial: '1s', max: '10s', factor: 3, jitter: false };
    expect(await openTimes(openFor, 'FFFFSF')).toEqual([1000, 3000, 9000, 10_000, 0, 1000]);
  });

  it.each([
    [0, [1000, 2000, 2000]],
    [0.5, [750, 1500, 1500]],
  ])('is only ever shortened by jitter (dice: %d)', async (dice, times) => {
    jest.spyOn(Math, 'random').mockReturnValue(dice);
    expect(await openTimes({ initial: '1s', max: '2s', jitter: '50%' }, 'FFF')).toEqual(times);
  });
});

it('keeps a wait of 0 at 0, however often it has grown', () => {
  expect(backoffMs({ initialMs: 0, maxMs: 1000, factor: 2, jitter: 0 }, 2000)).toBe(0);
});

it('lets no call from before a reset count after it', async () => {
  const breaker = breakerWith(TEXTBOOK);
  const late = deferred();
  const result = outcomeOf(breaker.execute(() => late.promise));
  breaker.reset();
  late.reject('late');
  await result;
  expect(breaker.state).toBe('closed');
});

it('refuses nothing with observeOnly, even when forced open', async () => {
  const breaker = breakerWith({ observeOnly: true });
  breaker.forceOpen();
  expect([await breaker.execute(succeed), breaker.state]).toEqual(['ok', 'forced-open']);
});
