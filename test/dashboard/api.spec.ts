import { afterEach, beforeEach, expect, test, jest } from '@jest/globals';
import { never, outcomeOf, play } from '../support/calls.js';
import { CLOCKS_ONLY, startDashboard } from '../support/dashboard.js';

beforeEach(() => jest.useFakeTimers(CLOCKS_ONLY));
afterEach(() => jest.useRealTimers());

test('the worst breakers come first, and among equals the critical ones', async () => {
  const { registry, view } = await startDashboard({
    breakers: {
      aWell: {},
      bForcedClosed: {},
      cKeyOpen: {},
      dFailing: { trip: false },
      eRecovering: { openFor: '1s', recovery: { steps: ['20%'], stepFor: '1h' } },
      fOpen: {},
      gCritical: { critical: true },
    },
  });
  registry.get('bForcedClosed').forceClosed();
  await play(registry.get('cKeyOpen').forKey('acme'), 'FF');
  await play(registry.get('cKeyOpen'), 'S'.repeat(30));
  for (const name of ['dFailing', 'eRecovering', 'fOpen', 'gCritical']) await play(registry.get(name), 'FF');
  jest.advanceTimersByTime(2000);
  await play(registry.get('eRecovering'), 'S');

  const { breakers, counts, detail } = await view();
  expect(breakers.map(({ name }) => name[0]).join('')).toBe('gfedcba');
  expect(counts).toEqual({ refusing: 2, recovering: 1, degraded: 2, forced: 1, healthy: 1 });
  expect(breakers[2].admitting).toEqual(registry.get('eRecovering').snapshot().admitting);
  expect(detail).toMatchObject({
    name: 'gCritical',
    retryAfterMs: 3_598_000,
    lastTrip: { rule: 'consecutiveFailures', value: 2, threshold: 2 },
  });
});

test('calls by outcome and latency are recorded while nobody looks, without listening to calls', async () => {
  const { registry, view } = await startDashboard();
  const payments = registry.get('payments');
  await payments.execute(async () => jest.advanceTimersByTime(100));
  jest.advanceTimersByTime(1900);
  await play(payments, 'FF SSSSSS');
  jest.advanceTimersByTime(4000);

  const { history, traffic } = (await view()).detail;
  expect(history).toMatchObject({ successes: [0.5, 0, 0], failures: [0, 1, 0], rejected: [0, 3, 0] });
  expect(history.p95).toEqual([100, expect.any(Number), null]);
  expect(history.at).toEqual([4000, 2000, 0].map((agoMs) => Date.now() - agoMs));
  expect(traffic.rejected).toBe(1);
  expect(registry.runtime.isObserved).toBe(false);
});

test('history keeps five minutes, in order even when the wall clock is set back', async () => {
  const { registry, view } = await startDashboard();
  await play(registry.get('payments'), 'SS');
  jest.advanceTimersByTime(300_000);
  expect((await view()).detail.history.successes[0]).toBe(1);

  jest.setSystemTime(Date.now() - 3_600_000);
  jest.advanceTimersByTime(2000);
  const { history } = (await view()).detail;
  expect(history.successes).toEqual(Array(150).fill(0));
  expect(history.at).toEqual(history.at.toSorted((one, other) => one - other));
});

test('the timeline keeps the cause of an outage, however many probes fail', async () => {
  const { registry, view } = await startDashboard({ breakers: { payments: { openFor: '1s', recovery: 'immediate' } } });
  await play(registry.get('payments'), 'FF');
  for (const probe of 'F'.repeat(80) + 'S') {
    jest.advanceTimersByTime(1000);
    await play(registry.get('payments'), probe);
  }
  expect((await view()).timeline).toMatchObject([
    { breaker: 'payments', from: 'half-open', to: 'closed' },
    { from: 'closed', to: 'open', trip: { rule: 'consecutiveFailures' }, failedProbes: 80 },
  ]);
});

test("a flood of keys neither grows the timeline nor pushes out another breaker's own", async () => {
  const { registry, view } = await startDashboard({ breakers: { payments: {}, tenants: {} } });
  await play(registry.get('payments'), 'FF');
  await play(registry.get('tenants').forKey('well'), 'S');
  for (let key = 0; key < 200; key++) await play(registry.get('tenants').forKey(`tenant-${key}`), 'FF');

  const { timeline, detail } = await view({ breaker: 'tenants' });
  expect(timeline).toHaveLength(50);
  expect(detail.parts).toEqual({ kind: 'key', count: 201, notClosed: 200 });
  expect(detail.circuits.map(({ state }) => state)).toEqual(Array(20).fill('open'));
  expect((await view({ breaker: 'payments' })).detail.timeline).toHaveLength(1);
});

test('keys come in pages whose order calls do not change, and a search also finds closed ones', async () => {
  const { registry, view } = await startDashboard();
  const tenant = (index) => registry.get('payments').forKey(`tenant-${index}`);
  const keysOf = async (query) => (await view(query)).detail.circuits.map(({ key }) => Number(key.slice(7)));
  await play(tenant(3), 'S');
  for (let index = 79; index >= 10; index--) await play(tenant(index), 'FF');

  const second = await keysOf({ page: '2' });
  expect(second).toEqual(Array.from({ length: 20 }, (_, index) => 30 + index));
  await play(tenant(35), 'S');
  expect(await keysOf({ page: '2' })).toEqual(second);
  expect((await view({ page: '9' })).detail.listing).toMatchObject({ page: 4, pages: 4, matches: 70 });
  expect(await keysOf({ circuit: 'tenant-3' })).toEqual([3, ...second.slice(0, 10)]);
  expect((await view({ circuit: 'unused' })).detail).toMatchObject({ circuits: [], parts: { count: 71 } });
});

test('a key that is stored in short is found by its whole name', async () => {
  const { registry, view } = await startDashboard();
  const circuit = 'x'.repeat(300);
  await play(registry.get('payments').forKey(circuit), 'FF');
  expect((await view({ circuit })).detail.listing).toMatchObject({ hasExactMatch: true, matches: 1 });
});

test('calls hang only once they have waited far longer than is usual', async () => {
  const { registry, view } = await startDashboard({ breakers: { model: { timeout: false } } });
  const model = registry.get('model');
  await model.execute(async () => jest.advanceTimersByTime(20_000));
  void model.execute(never);
  jest.advanceTimersByTime(30_000);
  expect((await view()).detail.standing).toBe('healthy');
  jest.advanceTimersByTime(40_000);
  expect((await view()).detail).toMatchObject({ standing: 'degraded', unansweredMs: 68_000 });
});

test('the reasons for recent refusals are those of the last 10 s', async () => {
  const { registry, view } = await startDashboard();
  await play(registry.get('payments'), 'FF SSS');
  jest.advanceTimersByTime(10_000);
  expect((await view()).detail.recentRefusals).toEqual({ open: 3 });
  jest.advanceTimersByTime(2000);
  const { recentRefusals, refusals } = (await view()).detail;
  expect([recentRefusals, refusals]).toEqual([{}, { open: 3 }]);
});

test("a pool's targets are listed worst first, and no login leaves the app", async () => {
  const targets = ['http://ann:secret@a', 'http://bob:secret@b'];
  const { registry, view } = await startDashboard({ breakers: { pool: { targets } } });
  for (let call = 0; call < 4; call++) {
    await outcomeOf(registry.get('pool').execute(({ target }) => target.endsWith('b') && Promise.reject(new Error())));
  }
  const answer = await view();
  expect(answer.detail).toMatchObject({
    standing: 'degraded',
    parts: { kind: 'target', count: 2, notClosed: 1 },
    circuits: [
      { target: 'http://b', state: 'open' },
      { target: 'http://a', state: 'closed' },
    ],
    timeline: [{ target: 'http://b', to: 'open' }],
  });
  expect(JSON.stringify(answer)).not.toMatch(/secret|bob/);
});

test('breakers that are added or removed while the app runs come and go', async () => {
  const { registry, view } = await startDashboard();
  registry.reconfigure({ breakers: {} });
  expect(await view()).toMatchObject({ breakers: [], detail: null });
  registry.register('late');
  expect(await view({ breaker: 'payments' })).toMatchObject({ breakers: [{ name: 'late' }], detail: null });
});

test('of 1,000 breakers a view holds the worst 50, and a search or a limit reaches the rest', async () => {
  const breakers = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`service-${index}`, {}]));
  const { registry, view } = await startDashboard({ breakers });
  for (const breaker of registry.list()) await play(breaker, breaker.name === 'service-987' ? 'FF' : 'S');
  jest.advanceTimersByTime(2000);

  const first = await view();
  expect(first).toMatchObject({ matches: 1000, counts: { refusing: 1, healthy: 999 } });
  expect(first.breakers).toHaveLength(50);
  expect(first.breakers.slice(0, 3).map(({ name }) => name)).toEqual(['service-987', 'service-0', 'service-1']);
  expect(JSON.stringify(first).length).toBeLessThan(80_000);
  expect((await view({ search: ' VICE-64' })).breakers).toHaveLength(11);
  expect((await view({ limit: '1000' })).breakers).toHaveLength(1000);
});

test.each([
  ['limit=1001', 'limit is "1001": expected a whole number from 1 to 1,000'],
  ['serach=pay', 'Did you mean "search"?'],
])('the query %s is refused with its cause', async (query, cause) => {
  const { url } = await startDashboard();
  const response = await fetch(`${url}/api/breakers?${query}`);
  expect(await response.json()).toMatchObject({ statusCode: 400, message: expect.stringContaining(cause) });
});
