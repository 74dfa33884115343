// What makes calls one kind, and what a circuit keeps of them.
import { describe, expect, it } from '@jest/globals';
import { CircuitBreakerDashboardModule } from 'nestjs-firebreak/dashboard';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { CircuitBreakerPrometheusModule } from 'nestjs-firebreak/prometheus';
import { inspect } from 'node:util';
import { register } from 'prom-client';
import { methodsWithSignal } from '../../bench/outages/methods.js';
import { app, CLIENTS, dependency, status, stopped } from '../http/support.js';
import { closedAfterTest, root } from '../nest/support.js';
import { outcomeOf } from '../support/calls.js';
import { startDashboard } from '../support/dashboard.js';
import { httpError, inTurn, isRefusal, times, withBreaker } from './programs.js';
import { inVirtualTime, sleep } from './virtual-time.js';

const succeed = () => sleep(5);
const fail = () => sleep(5).then(() => Promise.reject(httpError(503)));

const wordOf = (number) => number.toString(26).replace(/\d/g, (digit) => 'qrstuvwxyz'[digit]);
let slugs = 100;
const slug = () => wordOf(++slugs);

/** Whether `bad` comes to be refused while each of its calls is followed by two of `good`, which must all get through. */
async function isRefusedAlone(good, bad) {
  const outcomes = await inTurn(50, async () => (await good(), await good(), outcomeOf(bad())));
  return outcomes.some(isRefusal);
}

describe('a kind', () => {
  it('is a method', () =>
    inVirtualTime(async () => {
      const { methods, close } = await methodsWithSignal(['read', 'search']);
      closedAfterTest({ close });
      expect(
        await isRefusedAlone(
          () => methods.read(succeed),
          () => methods.search(fail),
        ),
      ).toBe(true);
    }));

  it('is the function given to wrap, whatever its name and however often it is wrapped', () =>
    withBreaker(async (breaker) => {
      const [good, bad] = [succeed, fail].map((work) => () => work());
      expect(
        await isRefusedAlone(
          () => breaker.wrap(good)(),
          () => breaker.wrap(bad)(),
        ),
      ).toBe(true);
    }));

  it('is one for all execute calls', () =>
    withBreaker(async (breaker) => {
      expect(
        await isRefusedAlone(
          () => breaker.execute(succeed),
          () => breaker.execute(fail),
        ),
      ).toBe(false);
    }));
});

describe.each([CLIENTS[0], CLIENTS[2]])('with %s', (_name, send) => {
  async function client(answer) {
    const [{ url }, made] = [await dependency(answer), await app()];
    const request = (path, init?) => send(made, url + path, init);
    const served = async (path, init?) => expect((await request(path, init)).status).toBe(200);
    return { request, served };
  }

  it('a kind is the verb and the path without its ids', async () => {
    const { request, served } = await client((response, { method, url }) =>
      status(method === 'GET' && url.endsWith('/reviews') ? 503 : 200)(response),
    );
    let id = 0;
    const others = () =>
      Promise.all([served(`/products/${id}`), served(`/products/${id}/reviews`, { method: 'POST' })]);
    expect(await isRefusedAlone(others, () => request(`/products/${++id}/reviews`))).toBe(true);
  });

  it('ids that are plain words do not make two endpoints one kind', async () => {
    const { request, served } = await client((response, { url }) =>
      status(url.startsWith('/posts') ? 503 : 200)(response),
    );
    await inTurn(200, () => served(`/users/${slug()}`));
    expect(
      await isRefusedAlone(
        () => served(`/users/${slug()}`),
        () => request(`/posts/${slug()}`),
      ),
    ).toBe(true);
  });

  it.each([
    ['many other endpoints', () => '/v1', () => `/v1/${slug()}`],
    ['two ids that are words', () => `/repos/${wordOf(slugs % 15)}/${slug()}`, undefined],
  ])('serves an endpoint beside one that fails, after %s', async (_what, parent, earlier = parent) => {
    const { request, served } = await client((response, { url }) =>
      status(url.endsWith('/stats') ? 503 : 200)(response),
    );
    await inTurn(200, () => served(earlier()));
    await inTurn(60, async () => {
      await inTurn(3, () => outcomeOf(request(`${parent()}/stats`)));
      await served(`${parent()}/issues`);
    });
  });

  it("one tenant's 429s are refused, and cost another nothing", async () => {
    const { request, served } = await client((response, { headers }) =>
      (headers.authorization === 'greedy' ? status(429, { 'retry-after': '30' }) : status(200))(response),
    );
    const as = (authorization) => ({ headers: { authorization } });
    expect(
      await isRefusedAlone(
        () => served('/orders', as('modest')),
        () => request('/orders', as('greedy')),
      ),
    ).toBe(true);
  });

  it.each([
    ['refuses connections', () => stopped()],
    ['resets connections', () => dependency((response) => response.destroy())],
  ])('a host is well though it redirects to one that %s', async (_how, startMirror) => {
    const mirror = await startMirror();
    const { request, served } = await client((response, { url }) =>
      (url === '/file' ? status(302, { location: mirror.url }) : status(200))(response),
    );
    await inTurn(10, () => served('/meta'));
    await Promise.all(times(40, () => expect(request('/file')).rejects.toBeDefined()));
    await Promise.all(times(5, () => served('/meta')));
  });
});

/** An app with every kind of report, and a dependency that has the breaker `api`. */
async function observedApp(answer) {
  const { url, host } = await dependency(answer);
  const logged = [];
  const log = (...parts) => logged.push(parts);
  const imports = [
    root({ logger: { log, debug: log, warn: log, error: log } }),
    CircuitBreakerHttpModule.forRoot({ hosts: { [host]: 'api' } }),
    CircuitBreakerPrometheusModule,
    CircuitBreakerDashboardModule.forRoot({ public: true }),
  ];
  const { app, registry, view } = await startDashboard({ root: { imports } });
  const events = [];
  registry.events$.subscribe((event) => events.push(event));
  const request = async (path, headers = {}) => {
    const response = await app.get(CircuitBreakerHttp).fetch(url + path, { headers });
    await response.text();
  };
  return { request, breaker: registry.get('api'), view, logged, events };
}

it('tells no credential to a log, metric, snapshot, event, refusal or dashboard', async () => {
  const secret = 'sk4Live9Secret7Token';
  const { request, breaker, view, logged, events } = await observedApp((response, { url }) =>
    status(url === '/status' ? 200 : 429)(response),
  );
  const headers = { authorization: `Bearer ${secret}`, 'x-api-key': secret, cookie: `session=${secret}` };
  const throttled = async () => (
    await request('/status'),
    outcomeOf(request(`/bot/${secret}/send?api_key=${secret}`, headers))
  );
  const refusal = (await inTurn(60, throttled)).find(isRefusal);
  expect(refusal).toBeDefined();

  // A failure's event carries the caller's own response or error, so only what a logger would print of it is read.
  const reports = { logged, snapshot: breaker.snapshot(), events, dashboard: await view({ breaker: 'api' }) };
  for (const report of [logged, reports.snapshot, events]) expect(JSON.stringify(report)).toContain('/bot/:id/send');
  expect(reports.dashboard.detail.name).toBe('api');
  expect(JSON.stringify(reports)).not.toContain(secret);
  expect(inspect(refusal, { depth: 5 })).not.toContain(secret);
  expect(await register.metrics()).toContain('circuit_breaker_kinds_not_closed');
  expect(await register.metrics()).not.toContain(secret);
});

it.each([
  ['paths', 503, (word) => [`/${word}`, {}]],
  ['credentials', 429, (word) => ['/orders', { authorization: word }]],
])('tells a bounded number of %s apart', async (_name, code, requestFor) => {
  const server = await dependency((response, { url }) => status(url === '/status' ? 200 : code)(response));
  const { fetch, registry } = await app({ named: [server] });
  const kinds = new Set();
  registry.events$.subscribe(({ kind }) => kind && kinds.add(kind));
  const get = (path, headers = {}) => outcomeOf(fetch(server.url + path, { headers }).then((answer) => answer.text()));
  const [count, wordFor] = [200, (index) => [...String(index)].map((digit) => 'abcdefghij'[digit]).join('')];
  await inTurn(count, (index) =>
    inTurn(4, (turn) => (turn === 1 ? get('/status') : get(...requestFor(wordFor(index))))),
  );
  expect(kinds.size).toBeGreaterThan(1);
  expect(kinds.size).toBeLessThanOrEqual(128 + 1);
});
