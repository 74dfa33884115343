import { describe, expect, it, jest } from '@jest/globals';
import { NotFoundException } from '@nestjs/common';
import { CallTimeoutError, CircuitBreakerSetupError, CircuitOpenError, type Outcome } from 'nestjs-firebreak';
import { never, pass } from '../../../../test/support/calls.js';
import { verdictOn } from '../../../../test/support/verdict.js';
import { fail, httpError, rig, useFakeTimers, WAYS } from '../../../../test/support/ways.js';

useFakeTimers();

class Declined extends Error {}
class Expired extends Declined {}

describe.each(WAYS)('through $name', (way) => {
  it.each([
    ['a failure', new Error('down'), 3, true],
    ['a 429', httpError(429), 3, true],
    ["the dependency's 404", httpError(404), 1, false],
    ['our own 404', new NotFoundException(), 1, false],
    ['a cancellation', new DOMException('x', 'AbortError'), 1, false],
    ["another breaker's refusal", new CircuitOpenError('other', 'open', 1), 1, true],
    ['an error in ignoreErrors', new Expired(), 1, false],
    ['a setup error', new Error('wrapped', { cause: new CircuitBreakerSetupError('x') }), 1, false],
  ])('retries and falls back as befits %s', async (_, error, attempts, fallsBack) => {
    const { call } = rig(way, { retry: { delay: 0 }, ignoreErrors: [Declined] }, { fallback: () => 'spare' });
    const work = jest.fn(() => Promise.reject(error));
    expect(await call(work)).toBe(fallsBack ? 'spare' : error);
    expect(work).toHaveBeenCalledTimes(attempts);
  });

  it("keeps the circuit closed through one caller's bad input", async () => {
    const { breaker, call } = rig(way);
    for (const error of [httpError(400), new NotFoundException()])
      for (let calls = 0; calls < 50; calls++) await call(() => Promise.reject(error));
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { calls: 50, failures: 0 } });
  });

  it('retries a value that classify calls a failure, and gives the last one to the caller as a value', async () => {
    const { breaker, strictCall } = rig(way, { retry: { delay: 0 } }, { classify: () => 'failure' });
    let attempt = 0;
    expect(await strictCall(async () => ++attempt)).toBe(3);
    expect(breaker.snapshot().totals.failures).toBe(3);
  });

  it('still throws an error that classify calls a success', async () => {
    const { breaker, strictCall } = rig(way, { retry: true, classify: () => 'success' }, { fallback: () => 'spare' });
    await expect(strictCall(fail)).rejects.toThrow('down');
    expect(breaker.snapshot().totals).toMatchObject({ successes: 1, retries: 0 });
  });

  it('asks classify once for each attempt, with exactly one of value and error', async () => {
    const outcomes: Outcome[] = [];
    const { call } = rig(way, { timeout: 10, classify: (outcome) => void outcomes.push(outcome) });
    await call(async () => undefined);
    await call(() => Promise.reject(undefined));
    void call(never);
    await pass(10);
    expect(outcomes).toStrictEqual([
      { value: undefined },
      { error: undefined },
      { error: expect.any(CallTimeoutError) },
    ]);
  });

  it.each(['timeout', 'deadline'])('lets ignoreErrors name our own %s', async (limit) => {
    const { breaker, call } = rig(way, { [limit]: 10, ignoreErrors: [CallTimeoutError] }, { fallback: () => 'spare' });
    const result = call(never);
    await pass(10);
    expect(await result).toBeInstanceOf(CallTimeoutError);
    expect(breaker.snapshot().totals).toMatchObject({ ignored: 1, failures: 0 });
  });

  it("falls back for another breaker's refusal, also when told to ignore it", async () => {
    const refuse = () => Promise.reject(new CircuitOpenError('other', 'open', 1));
    for (const options of [{ ignoreErrors: [CircuitOpenError] }, { classify: () => 'ignore' as const }])
      expect(await rig(way, options, { fallback: () => 'spare' }).call(refuse)).toBe('spare');
  });
});

it.each([
  [undefined, httpError(404), 'success'],
  [null, httpError(500), 'failure'],
  ['failure', httpError(404), 'failure'],
  ['failure', new Declined(), 'failure'],
  ['failure', new DOMException('x', 'TimeoutError'), 'timeout'],
  ['failure', new CircuitBreakerSetupError('x'), 'ignored'],
  ['ignore', httpError(500), 'ignored'],
  [undefined, new Error('wrapped', { cause: new Expired() }), 'ignored'],
])('when classify says %s of %s, it counts as %s', async (answer, error, verdict) => {
  const options = { classify: () => answer as undefined, ignoreErrors: [RangeError, Declined] };
  expect(await verdictOn(() => Promise.reject(error), options)).toBe(verdict);
});

it.each([undefined, null])('reports nothing when classify answers %s', async (answer) => {
  const { call, events } = rig(WAYS[0], { classify: () => answer });
  await call(fail);
  expect(events.map((event) => event.type)).toEqual(['failure']);
});

it('takes a `when` that returns nothing for a no', async () => {
  const { breaker, call } = rig(WAYS[0], { retry: { delay: 0, when: () => undefined } });
  await call(fail);
  expect(breaker.snapshot().totals.retries).toBe(0);
});
