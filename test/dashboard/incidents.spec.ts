import { afterEach, beforeEach, expect, test, jest } from '@jest/globals';
import { outcomeOf, play } from '../support/calls.js';
import { CLOCKS_ONLY, startDashboard } from '../support/dashboard.js';

beforeEach(() => jest.useFakeTimers(CLOCKS_ONLY));
afterEach(() => jest.useRealTimers());

const dateNow = () => new Date().toISOString();

test('an outage is one incident from its trip to its close, through failed probes and relapses', async () => {
  const { registry, view } = await startDashboard({
    breakers: { payments: { openFor: '1s', recovery: { steps: ['99%'], stepFor: '10s' } } },
  });
  const payments = registry.get('payments');
  const startedAt = dateNow();
  await play(payments, 'FF SSS');
  for (const calls of ['F', 'F', 'S FFFF', 'S']) {
    jest.advanceTimersByTime(1000);
    await play(payments, calls);
  }
  expect((await view()).incidents[0].endedAt).toBeUndefined();
  while (payments.state !== 'closed') {
    jest.advanceTimersByTime(1000);
    await play(payments, 'S');
  }
  const endedAt = dateNow();
  const { rejected, failures } = payments.snapshot().totals;
  jest.advanceTimersByTime(60_000);
  await play(payments, 'F');

  expect((await view()).incidents).toMatchObject([
    {
      startedAt,
      endedAt,
      trip: { rule: 'consecutiveFailures' },
      counts: { rejected, failures: failures - 2 },
      failedProbes: 2,
      relapses: 1,
    },
  ]);
});

test('keys that open together are one incident, which ends with the last of them', async () => {
  const { registry, view } = await startDashboard();
  const payments = registry.get('payments');
  for (let key = 0; key < 200; key++) await play(payments.forKey(key), 'FF S');
  payments.forKey(0).reset();
  const [storm, ...others] = (await view()).incidents;
  expect([storm, others]).toMatchObject([{ key: '0', otherKeys: 199, counts: { rejected: 200 } }, []]);
  expect(storm.endedAt).toBeUndefined();

  payments.reset();
  expect((await view()).incidents).toMatchObject([{ endedAt: dateNow() }]);
});

test("no number of keys' incidents pushes out a breaker's, and those that last stay longest", async () => {
  const { registry, view } = await startDashboard();
  const payments = registry.get('payments');
  await play(payments, 'FF');
  payments.reset();
  payments.forKey('held').forceOpen();
  for (let key = 0; key < 100; key++) {
    await play(payments.forKey(key), 'FF');
    payments.forKey(key).reset();
  }
  const { incidents, detail } = await view();
  expect(incidents.map(({ key }) => key).slice(-3)).toEqual(['81', 'held', undefined]);
  expect(detail.incidents).toEqual(incidents);
});

test('a large incident that lasts stays listed among sixty small ones, also if it grew after them', async () => {
  const { registry, view } = await startDashboard();
  const payments = registry.get('payments');
  await play(payments.forKey('large'), 'FF');
  for (let key = 0; key < 60; key++) payments.forKey(key).forceOpen();
  await play(payments.forKey('large'), 'SSS');
  const { incidents, detail } = await view();
  expect([incidents.length, incidents.at(-1)]).toMatchObject([20, { key: 'large', counts: { rejected: 3 } }]);
  expect(detail.incidents).toEqual(incidents);
});

test('keys share an incident only if they open in quick succession, and for one cause', async () => {
  const { registry, view } = await startDashboard();
  async function trip(key: string, fields: object) {
    const work = () => Promise.reject(Object.assign(new Error(), fields));
    for (let call = 0; call < 3; call++) await outcomeOf(registry.get('payments').execute(work, { key }));
  }
  await trip('refusing', { code: 'ECONNREFUSED' });
  await trip('overloaded', { status: 503 });
  await trip('refusing too', { code: 'ECONNREFUSED' });
  jest.advanceTimersByTime(30_000);
  await trip('refusing later', { code: 'ECONNREFUSED' });
  expect((await view()).incidents).toMatchObject([
    { key: 'refusing later', otherKeys: 0, counts: { rejected: 1 } },
    { key: 'overloaded', otherKeys: 0, failure: { status: 503 }, counts: { rejected: 1 } },
    { key: 'refusing', otherKeys: 1, failure: { code: 'ECONNREFUSED' }, counts: { rejected: 2 } },
  ]);
});

test('a key that opens long after another has an incident of its own, and an evicted key ends its own', async () => {
  const { registry, view } = await startDashboard({ breakers: { payments: { maxKeys: 1 } } });
  await play(registry.get('payments').forKey('acme'), 'FF');
  jest.advanceTimersByTime(60_000);
  await play(registry.get('payments').forKey('globex'), 'FF');
  expect((await view()).incidents.map(({ key, endedAt }) => [key, endedAt])).toEqual([
    ['globex', undefined],
    ['acme', dateNow()],
  ]);
});

test('a pool has an incident only while all its targets are out, and it counts the refused calls', async () => {
  const { registry, view } = await startDashboard({ breakers: { pool: { targets: ['a', 'b'] } } });
  const pool = registry.get('pool');
  pool.forKey('a').forceOpen();
  jest.advanceTimersByTime(5000);
  const startedAt = dateNow();
  await play(pool, 'FF SSS');
  jest.advanceTimersByTime(5000);
  expect(pool.snapshot().outageSince).toBe(startedAt);
  pool.forKey('a').reset();

  const { incidents } = await view();
  expect(incidents.map(({ target }) => target)).toEqual([undefined, 'b', 'a']);
  expect(incidents[0]).toMatchObject({ startedAt, endedAt: dateNow(), counts: { rejected: 3 } });
});
