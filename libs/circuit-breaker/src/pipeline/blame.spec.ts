import { describe, expect, it, jest } from '@jest/globals';
import { NotFoundException } from '@nestjs/common';
import { CallTimeoutError, CircuitBreakerRegistry } from 'nestjs-firebreak';
import { never, outcomeOf, pass } from '../../../../test/support/calls.js';
import { refuses } from '../../../../test/support/pool.js';
import { after, fail, httpError, rig, succeed, useFakeTimers, WAYS, type Rig } from '../../../../test/support/ways.js';

useFakeTimers();

const bug = async () => (undefined as unknown as string).trim();

async function trip({ call, breaker }: Rig, work: () => Promise<unknown> = refuses): Promise<void> {
  for (let calls = 0; calls < 30 && breaker.state === 'closed'; calls++) await call(work);
  expect(breaker.state).toBe('open');
}

/** Starts a call every `everyMs`, and waits for them all. */
async function offer({ call }: Rig, calls: number, everyMs: number, work: () => Promise<unknown>) {
  const results: Promise<unknown>[] = [];
  while (results.push(call(work)) < calls) await pass(everyMs);
  await pass(1000);
  return Promise.all(results);
}

describe.each(WAYS.slice(2, 4))('through $name', (way) => {
  describe('a bug', () => {
    it('falls back, is not retried, and never opens the circuit on the default trip', async () => {
      const { call, breaker } = rig(way, { retry: true }, { fallback: (error) => error });
      const work = jest.fn(bug);
      for (let calls = 0; calls < 100; calls++) expect(await call(work)).toBeInstanceOf(TypeError);
      expect(work).toHaveBeenCalledTimes(100);
      expect(breaker.snapshot()).toMatchObject({ state: 'closed', totals: { fallbacks: 100, opens: 0 } });
    });

    it('is logged, though a fallback hides it', async () => {
      const logger = { log: jest.fn(), warn: jest.fn(), error: jest.fn() };
      await way.bind(new CircuitBreakerRegistry({ breakers: { test: {} }, logger }), 'test', { fallback: succeed })(
        bug,
      );
      expect(logger.error.mock.calls).toEqual([[expect.stringMatching(/trim.*bug/), expect.any(String)]]);
    });
  });

  describe.each([new Error('odd'), 'odd', undefined])('the unknown error %o', (error) => {
    const odd = () => Promise.reject(error);

    it('opens nothing on the default trip while other calls succeed', async () => {
      const { call, breaker } = rig(way);
      for (let calls = 0; calls < 200; calls++) {
        await call(calls % 5 === 0 ? succeed : odd);
        jest.advanceTimersByTime(20);
      }
      expect(breaker.snapshot().totals).toMatchObject({ successes: 40, opens: 0 });
    });

    it('opens the circuit when no call succeeds', () => trip(rig(way), odd));
  });

  it.each([bug, fail])('a stated trip counts every error (%o)', async (work) => {
    const { call, breaker } = rig(way, { trip: { failureRate: '50%' }, minimumCalls: 4 });
    for (const each of [succeed, work, succeed, work]) await call(each);
    expect(breaker.state).toBe('open');
  });

  describe("a caller's short deadline", () => {
    it('does not open the circuit of a healthy dependency', async () => {
      const patient = rig(way);
      await offer(patient, 5, 50, after(100));
      const hasty = way.bind(patient.registry, 'test', { deadline: 20 });
      const errors = await offer({ ...patient, call: (work) => outcomeOf(hasty(work)) }, 30, 30, after(100));
      expect(errors).toEqual(Array(30).fill(expect.any(CallTimeoutError)));
      expect(patient.breaker.snapshot().totals.opens).toBe(0);
    });

    it('does not hide a dependency that hangs', async () => {
      const hasty = rig(way, {}, { deadline: 1000 });
      await offer(hasty, 40, 1000, never);
      expect(hasty.breaker.snapshot().totals.opens).toBeGreaterThan(0);
    });
  });

  it.each([
    ['60', 60_000],
    ['20', 20_000],
    ['86400', 60_000],
  ])(
    'Retry-After: %s binds a circuit after three probes, up to a minute, and is passed on',
    async (seconds, waitMs) => {
      const throttled = rig(way);
      const work = jest.fn(() => Promise.reject(httpError(429, { 'retry-after': seconds })));
      while (throttled.breaker.snapshot().retryAfterMs < 10_000) await Promise.all([pass(100), throttled.call(work)]);
      expect(work).toHaveBeenCalledTimes(throttled.breaker.snapshot().lastTrip!.value + 3);
      work.mockClear();
      await pass(waitMs - 5100);
      expect(await throttled.call(work)).toMatchObject({ code: 'CIRCUIT_OPEN', retryAfterMs: 5000 });
      expect(work).not.toHaveBeenCalled();
      await pass(5000);
      expect(await throttled.call(succeed)).toBe('ok');
    },
  );

  describe.each([
    ['self-tuned', {}],
    ['stepped', { openFor: '1s', probes: 3, recovery: { steps: ['20%', '60%'], stepFor: '1s' } }],
  ])('a %s recovery', (_, options) => {
    it.each([
      ['ignored', () => Promise.reject(new NotFoundException())],
      ['a bug', bug],
    ])('ends when every call is %s', async (_, end) => {
      const lookup = rig(way, options);
      await trip(lookup);
      await offer(lookup, 60, 200, after(200, end));
      expect(lookup.breaker.snapshot()).toMatchObject({ state: 'closed', totals: { opens: 1 } });
    });
  });
});
