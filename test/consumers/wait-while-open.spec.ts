import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { AsyncLocalStorage } from 'node:async_hooks';
import { CallTimeoutError, CircuitBreakerRegistry, CircuitBreakerSetupError, CircuitOpenError } from 'nestjs-firebreak';
import { defer, firstValueFrom } from 'rxjs';
import { deferred, never, outcomeOf, pass } from '../support/calls.js';
import { Dependency, refused } from './dependency.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const STATED = { trip: { consecutiveFailures: 2 }, openFor: '5s', recovery: 'immediate' };
const range = (length) => Array.from({ length }, (_, index) => index);

function rig(options = {}) {
  const registry = new CircuitBreakerRegistry({
    breakers: { api: { waitWhileOpen: '10m', ...options } },
    logger: false,
  });
  const breaker = registry.get('api');
  const api = new Dependency();
  const send = (row, own?) => outcomeOf(breaker.execute(({ signal }) => api.call(row, signal), own));
  async function open(own?) {
    api.fault = 'refused';
    const fail = () => Promise.reject(refused());
    for (let calls = 0; calls < 60; calls++)
      await outcomeOf(breaker.execute(fail, { waitWhileOpen: false, retry: false, ...own }));
  }
  return { registry, breaker, api, send, open, queued: () => breaker.snapshot().queued };
}

describe.each([
  ['default', {}],
  ['stated', STATED],
  ['stepped', { ...STATED, recovery: { steps: [0.1, 0.5], stepFor: '1s' } }],
  ['pooled', { targets: ['a', 'b'] }],
])('with %s options', (_, options) => {
  it('waiting calls show in queued, and are released in order, behind one of them as the probe', async () => {
    const { breaker, api, send, open, queued } = rig(options);
    await open();
    const { rejected } = breaker.snapshot().totals;
    const calls = range(100).map((row) => send(row));
    expect([queued(), api.started]).toEqual([100, []]);
    api.fault = undefined;
    while (api.started.length === 0) await pass(1);
    expect(api.started.length).toBeLessThanOrEqual(options.targets?.length ?? 1);
    expect(breaker.snapshot().probes).toBe(api.started.length);
    await pass(60_000);
    expect([api.started, await Promise.all(calls)]).toEqual([range(100), range(100)]);
    expect([queued(), breaker.snapshot().totals.rejected, jest.getTimerCount()]).toEqual([0, rejected, 0]);
  });

  it('a failed probe goes back to waiting, and uses no attempt', async () => {
    const { api, send, open, queued } = rig({ ...options, retry: { attempts: 2 } });
    await open();
    const calls = [send(0), send(1)];
    await pass(300_000);
    expect(api.started.filter((row) => row === 0).length).toBeGreaterThan(2);
    expect(queued() + api.inFlight).toBe(2);
    api.fault = undefined;
    await pass(120_000);
    expect(await Promise.all(calls)).toEqual([0, 1]);
  });

  it('a forced-open circuit holds calls, with no probe, until it is reset', async () => {
    const { breaker, api, send } = rig(options);
    breaker.forceOpen();
    const calls = range(3).map((row) => send(row));
    await pass(300_000);
    expect(api.started).toEqual([]);
    breaker.reset();
    await pass(10);
    expect(await Promise.all(calls)).toEqual([0, 1, 2]);
  });
});

it('calls are released no faster than the recovery admits them', async () => {
  const { breaker, api, send, open } = rig();
  await open();
  range(1000).forEach((row) => send(row));
  api.fault = undefined;
  while (breaker.state !== 'recovering') await pass(1);
  const { admitting, inFlight, queued } = breaker.snapshot();
  // The limit is a fraction, which the snapshot rounds.
  expect(inFlight).toBeLessThan(admitting.limit + 2);
  expect([queued > 800, inFlight + queued]).toEqual([true, 999]);
});

it('a new call does not overtake those that wait', async () => {
  const { breaker, api, send } = rig();
  breaker.forceOpen();
  send('first');
  breaker.reset();
  send('second');
  expect(api.started).toEqual(['first', 'second']);
});

it.each([
  ['without retry', {}],
  ['if it is not idempotent', { retry: true, idempotent: false }],
])('the probe gets its failure %s, and runs once', async (_, options) => {
  const { api, send, open } = rig({ ...STATED, ...options });
  await open();
  const [probe] = [send(0), send(1)];
  await pass(6000);
  expect([await probe, api.started]).toMatchObject([{ code: 'ECONNREFUSED' }, [0]]);
});

it("a released call runs in its caller's context, also as an Observable", async () => {
  const { breaker } = rig();
  const storage = new AsyncLocalStorage();
  const read = async () => storage.getStore();
  breaker.forceOpen();
  const calls = [
    storage.run('a', () => breaker.execute(read)),
    storage.run('b', () => firstValueFrom(breaker.observe(() => defer(read)))),
  ];
  storage.run('operator', () => breaker.reset());
  expect(await Promise.all(calls)).toEqual(['a', 'b']);
});

it('the time that a call waits is no part of its timeout', async () => {
  const { breaker, send } = rig({ timeout: 100 });
  breaker.forceOpen();
  const call = send('row');
  await pass(60_000);
  breaker.reset();
  await pass(10);
  expect(await call).toBe('row');
});

it('a gauge holds calls until it has fallen', async () => {
  const { breaker, api, send } = rig();
  let level = 10;
  breaker.watch(() => level, { openAt: 10 });
  await pass(0);
  const calls = [send(0), send(1, { key: 'tenant' })];
  await pass(60_000);
  expect(api.started).toEqual([]);
  level = 0;
  await pass(1010);
  expect(await Promise.all(calls)).toEqual([0, 1]);
});

it('a call waits for its own key, and holds up no other', async () => {
  const { breaker, api, send, open, queued } = rig(STATED);
  await open({ key: 'a' });
  api.fault = undefined;
  const calls = [send('a', { key: 'a' }), send('b', { key: 'b' })];
  await pass(10);
  expect([api.done, queued(), breaker.forKey('a').snapshot().queued]).toEqual([['b'], 1, 1]);
  await pass(5000);
  expect(await Promise.all(calls)).toEqual(['a', 'b']);
});

it('a pool releases its calls to the first target that returns', async () => {
  const { breaker } = rig({ targets: ['a', 'b'] });
  for (const target of ['a', 'b']) breaker.forKey(target).forceOpen();
  const calls = range(3).map(() => breaker.execute(async ({ target }) => target));
  await pass(60_000);
  breaker.forKey('b').reset();
  expect(await Promise.all(calls)).toEqual(['b', 'b', 'b']);
});

it('a call is not sent to a target that left the pool while it waited', async () => {
  const { registry, api, send, open } = rig({ ...STATED, targets: ['a', 'b'] });
  await open({ key: 'a' });
  const call = send(0, { key: 'a' });
  registry.reconfigure({ breakers: { api: { targets: ['b'] } } });
  await pass(6000);
  expect([await call, api.started]).toEqual([expect.any(CircuitBreakerSetupError), []]);
});

it('at most 100,000 calls wait, and the next is refused at once', async () => {
  const { registry, breaker, queued } = rig();
  breaker.forceOpen();
  for (let count = 0; count < 100_000; count++) breaker.execute(never).catch(() => {});
  expect([await outcomeOf(breaker.execute(never)), queued()]).toEqual([expect.any(CircuitOpenError), 100_000]);
  await registry.close();
  expect(queued()).toBe(0);
});

it("a backlog of jobs does not take away another call's brief wait for the probe", async () => {
  const { api, send, open } = rig();
  await open();
  range(10_001).forEach((row) => send(row));
  api.fault = undefined;
  while (api.started.length === 0) await pass(1);
  const request = send('request', { waitWhileOpen: false });
  await pass(25);
  expect(await request).toBe('request');
});

describe.each([
  ['at the circuit', async ({ breaker }) => breaker.forceOpen()],
  ['at the circuit after a failed probe', ({ open }) => open()],
  ['between attempts, as the only call', async ({ api }) => void (api.fault = 'refused')],
])('a wait %s', (where, prepare) => {
  async function waiting(own) {
    const parts = rig({ retry: true });
    await prepare(parts);
    let isSettled = false;
    const call = parts.send(0, own).finally(() => (isSettled = true));
    await pass(20_000);
    while (parts.api.inFlight > 0) await pass(1);
    expect([isSettled, parts.queued()]).toEqual([false, 1]);
    const ended = async () => {
      const outcome = await call;
      // An open circuit has a timer of its own.
      expect([parts.queued(), jest.getTimerCount()]).toEqual([0, parts.breaker.state === 'open' ? 1 : 0]);
      return outcome;
    };
    return { ...parts, ended };
  }

  it("ends with the caller's signal", async () => {
    const controller = new AbortController();
    const { ended } = await waiting({ signal: controller.signal });
    controller.abort('enough');
    expect(await ended()).toBe('enough');
  });

  it('ends by the deadline', async () => {
    const { ended } = await waiting({ deadline: '40s' });
    await pass(20_000);
    // A call does not begin a backoff that would outlast its deadline.
    expect(['CALL_TIMEOUT', ...(where.startsWith('between') ? ['ECONNREFUSED'] : [])]).toContain((await ended()).code);
  });

  it('ends when its time is up, with the last failure if there was one', async () => {
    const { api, ended } = await waiting({ waitWhileOpen: '30s' });
    await pass(60_000);
    expect((await ended()).code).toBe(api.started.length > 0 ? 'ECONNREFUSED' : 'CIRCUIT_OPEN');
  });

  it('ends with a refusal when the app closes, so that a consumer can put its job back', async () => {
    const { registry, api, ended } = await waiting({});
    await registry.close();
    const error = await ended();
    expect(error).toBeInstanceOf(CircuitOpenError);
    expect(error.cause?.code).toBe(api.started.length > 0 ? 'ECONNREFUSED' : undefined);
  });
});

describe('when the app closes', () => {
  it.each([
    ['is refused, if it would have been retried', {}, 'CIRCUIT_OPEN'],
    ['keeps its error, if it is not idempotent', { idempotent: false }, 'ECONNREFUSED'],
    ['keeps its error, if retry.when declines', { retry: { when: () => false } }, 'ECONNREFUSED'],
    ['keeps its error without waitWhileOpen', { waitWhileOpen: false }, 'ECONNREFUSED'],
  ])('an attempt that then fails %s', async (_, options, code) => {
    const { registry, breaker } = rig({ retry: true, ...options });
    const work = deferred();
    const call = outcomeOf(breaker.execute(() => work.promise));
    await registry.close();
    work.reject(refused());
    expect((await call).code).toBe(code);
  });

  it('a new call does not begin to wait', async () => {
    const { registry, breaker, send } = rig();
    breaker.forceOpen();
    await registry.close();
    expect(await send(0)).toBeInstanceOf(CircuitOpenError);
  });

  it('a waiting call is not sent to a dependency that has fallen silent', async () => {
    const { registry, api, send, queued } = rig();
    for (const row of range(100)) await Promise.all([send(row), pass(10)]);
    api.fault = 'hang';
    let last;
    while (queued() === 0) await pass(((last = send('held')), 200));
    const started = api.started.length;
    await registry.close();
    expect([await last, api.started.length]).toEqual([expect.any(CircuitOpenError), started]);
  });
});

it('the deadline of a call around it ends the wait', async () => {
  const { registry, breaker, send, queued } = rig();
  breaker.forceOpen();
  const call = outcomeOf(registry.register('outer').execute(() => send(0), { deadline: '1s' }));
  await pass(1000);
  expect([await call, queued()]).toEqual([expect.any(CallTimeoutError), 0]);
});
