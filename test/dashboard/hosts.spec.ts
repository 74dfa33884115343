import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { setImmediate } from 'node:timers/promises';
import { deferred, outcomeOf } from '../support/calls.js';
import { CLOCKS_ONLY, startDashboard } from '../support/dashboard.js';
import { breakEndpoint, callHost, HOSTS } from '../support/hosts.js';

beforeEach(() => jest.useFakeTimers(CLOCKS_ONLY));
afterEach(() => jest.useRealTimers());

const start = (options = {}) => startDashboard({ modules: [HOSTS], defaults: {}, ...options });

/** Starts requests, and returns a function that answers them. */
async function hold(app, host, calls) {
  const { promise: until, resolve } = deferred();
  const requests = Array.from({ length: calls }, () => callHost(app, host, { until }));
  await setImmediate();
  return () => (resolve(), Promise.all(requests));
}

test('hosts are listed with no search, worst first, and one that hangs or slows down is named while it is closed', async () => {
  const { app, view } = await start({ defaults: { trip: false, timeout: false } });
  for (const host of ['fine.test', 'hung.test', 'slow.test']) await callHost(app, host, { times: 20 });
  jest.advanceTimersByTime(2000);
  const [endHang, answerLate] = [await hold(app, 'hung.test', 3), await hold(app, 'slow.test', 20)];
  jest.advanceTimersByTime(11_000);
  await answerLate();
  const endPile = await hold(app, 'slow.test', 146);
  await callHost(app, 'fine.test', { times: 20 });
  jest.advanceTimersByTime(1000);

  const { breakers, detail, hostCounts } = await view();
  expect(detail.circuits).toMatchObject([
    { key: 'hung.test', state: 'closed', standing: 'degraded', inFlight: 3, unansweredMs: 10_000 },
    { key: 'slow.test', state: 'closed', standing: 'degraded', inFlight: 146, isSlow: true, latency: { p95: 11_000 } },
    { key: 'fine.test', standing: 'healthy', traffic: { successes: 2 }, latency: { p99: 0 } },
  ]);
  expect(breakers[0]).toMatchObject({ name: 'http', standing: 'degraded', hosts: { worst: detail.circuits } });
  expect(hostCounts).toMatchObject({ degraded: 2, healthy: 1 });
  expect((await view({ search: 'FINE' })).breakers).toMatchObject([{ hosts: { worst: [{ key: 'fine.test' }] } }]);

  await Promise.all([endHang(), endPile()]);
  expect((await view()).counts).toMatchObject({ degraded: 0 });
});

test("an endpoint that fails alone is under its host, with an incident and changes that are not the host's", async () => {
  const { app, registry, view } = await start();
  await breakEndpoint(app, 'partly.test', () => jest.advanceTimersByTime(1));
  const endpoint = { key: 'partly.test', kind: 'GET /reports' };
  const { detail } = await view();
  const { rejected } = registry.get('http').snapshot().totals;
  expect(rejected).toBeGreaterThan(0);
  expect(detail.circuits).toMatchObject([{ state: 'closed', standing: 'degraded', kinds: [endpoint] }]);
  expect(detail.incidents).toMatchObject([{ ...endpoint, failure: { status: 500 }, counts: { rejected } }]);
  expect(detail.incidents[0].endedAt).toBeUndefined();
  expect(detail.timeline).toMatchObject([{ ...endpoint, to: 'open' }]);

  registry.get('http').forKey('partly.test').forceOpen();
  const endedAt = new Date().toISOString();
  jest.advanceTimersByTime(1000);
  const [forced, ended] = (await view()).incidents;
  expect([forced.kind, forced.override, forced.endedAt]).toEqual([undefined, 'forced-open', undefined]);
  expect([ended.kind, ended.override, ended.endedAt]).toEqual([endpoint.kind, undefined, endedAt]);
});

test.each([
  ['a breaker', {}, undefined],
  ['a key', {}, 'acme'],
  ['a target', { targets: ['http://me:secret@a'] }, undefined],
])('a function that fails alone is shown under %s, and hides a login', async (_, options, key) => {
  const { registry, view } = await start({ modules: [], breakers: { shop: options } });
  const shop = key ? registry.get('shop').forKey(key) : registry.get('shop');
  const list = shop.wrap(async function list() {});
  const pay = shop.wrap(async function pay() {
    throw new Error('down');
  });
  for (let round = 0; round < 40; round++) {
    jest.advanceTimersByTime(1);
    for (const call of [list, pay]) await outcomeOf(call());
  }

  const shown = await view();
  const kind = expect.stringContaining('pay');
  expect(shown.detail).toMatchObject({ state: 'closed', standing: 'degraded', kindsNotClosed: 1 });
  expect(key || options.targets ? shown.detail.circuits[0] : shown.detail).toMatchObject({ kinds: [{ kind }] });
  expect(shown.incidents).toMatchObject([{ kind }]);
  expect(JSON.stringify(shown)).not.toContain('secret');
});
