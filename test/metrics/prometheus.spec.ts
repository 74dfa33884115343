import { afterEach, expect, it, jest } from '@jest/globals';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { Test } from '@nestjs/testing';
import { setImmediate } from 'node:timers/promises';
import { CircuitBreakerInterceptor } from 'nestjs-firebreak';
import { CircuitBreakerPrometheusModule } from 'nestjs-firebreak/prometheus';
import { register, Registry } from 'prom-client';
import { map } from 'rxjs';
import { pass, play } from '../support/calls.js';
import { breakEndpoint, callHost, HOSTS } from '../support/hosts.js';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { sendTraffic, startApp, totalsFrom } from './traffic.js';

afterEach(() => void jest.useRealTimers());

function reader(text) {
  const series = [...text.matchAll(/^circuit_breaker_(\w+?)(?:_total)?\{(.*)\} (\S+)$/gm)];
  return (metric, breaker, ...values) => {
    const matching = series.filter(
      ([, name, labels]) =>
        name === metric &&
        labels.includes(`breaker=${JSON.stringify(breaker)}`) &&
        values.every((value) => value === undefined || labels.includes(`="${value}"`)),
    );
    return matching.length === 0 ? undefined : matching.reduce((sum, [, , , value]) => sum + Number(value), 0);
  };
}

const scrape = async (registry = register) => reader(await registry.metrics());

it.each([ExpressAdapter, FastifyAdapter])('a scrape through %o agrees with snapshot()', async (Adapter) => {
  const envelope = { intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))) };
  const { app, registry } = await startApp(CircuitBreakerPrometheusModule.forRoot({ path: 'metrics' }), {
    adapter: new Adapter(),
    providers: [
      { provide: APP_INTERCEPTOR, useValue: envelope },
      { provide: APP_INTERCEPTOR, useClass: CircuitBreakerInterceptor('tripped') },
    ],
  });
  await app.listen(0, '127.0.0.1');
  await sendTraffic(registry);
  registry.get('tripped').forceOpen();
  const response = await fetch(`${await app.getUrl()}/metrics`);
  const text = await response.text();
  const read = reader(text);

  expect(response.headers.get('content-type')).toContain('version=0.0.4');
  expect(registry.list()).toHaveLength(5);
  for (const { name, state, totals, inFlight } of registry.list().map((breaker) => breaker.snapshot())) {
    expect(totalsFrom(read, name)).toEqual(totals);
    expect([read('state', name, state), read('state', name), read('in_flight', name)]).toEqual([1, 1, inFlight]);
    expect(read('refusals', name)).toBe(totals.rejected);
    expect(read('call_duration_seconds_count', name)).toBe(totals.successes + totals.failures);
  }
  expect(totalsFrom(read, 'mixed')).toMatchObject({ successes: 4, failures: 4, ignored: 1, timeouts: 1, retries: 2 });
  expect([read('refusals', 'mixed', 'bulkhead-full'), read('refusals', 'tripped', 'open')]).toEqual([1, 3]);
  expect([read('targets', 'pool', 'open'), read('keys_not_closed', 'keyed')]).toEqual([1, 1]);
  expect(text).not.toContain('secret');
});

it('answers in full on Fastify when a hook, such as compression, sends later', async () => {
  const adapter = new FastifyAdapter();
  adapter
    .getInstance()
    .addHook('onSend', (_request, _reply, payload) => (payload ? setImmediate(payload) : Promise.resolve(payload)));
  const { app } = await startApp(CircuitBreakerPrometheusModule.forRoot({ path: 'metrics' }), { adapter });
  await app.listen(0, '127.0.0.1');
  const response = await fetch(`${await app.getUrl()}/metrics`);
  expect(reader(await response.text())('state', 'mixed', 'closed')).toBe(1);
});

it('puts a latency in the first bucket that holds it, in seconds', async () => {
  const { registry } = await startApp(CircuitBreakerPrometheusModule);
  jest.useFakeTimers();
  for (const ms of [100, 101, 40_000, 700_000]) {
    void registry.get('mixed').execute(() => new Promise((done) => setTimeout(done, ms)), { timeout: false });
    await pass(ms);
  }
  const read = await scrape();
  const buckets = ['0.05', '0.1', '0.25', '30', '60', '600', '+Inf'].map((le) =>
    read('call_duration_seconds_bucket', 'mixed', le),
  );
  expect(buckets).toEqual([0, 1, 2, 2, 3, 3, 4]);
  expect(read('call_duration_seconds_sum', 'mixed')).toBeCloseTo(740.201);
});

it('counts a 401 as a success and as a client error', async () => {
  const { registry } = await startApp(CircuitBreakerPrometheusModule);
  const mixed = registry.get('mixed');
  const unauthorized = Object.assign(new Error('revoked'), { response: { status: 401, headers: {} } });
  await mixed.execute(async () => new Response(null, { status: 401 }));
  await mixed.execute(() => Promise.reject(unauthorized)).catch(() => {});
  await mixed.execute(async () => new Response(null, { status: 200 }));
  const totals = { successes: 3, clientErrors: 2, failures: 0 };
  expect([totalsFrom(await scrape(), 'mixed'), mixed.snapshot().totals]).toMatchObject([totals, totals]);
});

it('gives each host its own state, calls, latency and calls in flight, and leaves those of http as they were', async () => {
  const { app, registry } = await startApp([HOSTS, CircuitBreakerPrometheusModule]);
  jest.useFakeTimers();
  await Promise.all([callHost(app, 'fast.test', { ms: 5 }), callHost(app, 'slow.test', { ms: 300 }), pass(300)]);
  await callHost(app, 'down.test', { status: 503, times: 30 });
  await breakEndpoint(app, 'partly.test', () => jest.advanceTimersByTime(1));
  void callHost(app, 'slow.test', { ms: 300 });
  const read = await scrape();
  const of = (metric, host, label) => read(metric, 'http', host, label);

  expect([of('host_latency_seconds', 'fast.test', '99'), of('host_latency_seconds', 'slow.test', '99')]).toEqual([
    0.005, 0.3,
  ]);
  expect(registry.get('http').forKey('slow.test').snapshot()).toMatchObject({ latency: { p99: 300 }, inFlight: 1 });
  expect([of('host_in_flight', 'fast.test'), of('host_in_flight', 'slow.test')]).toEqual([0, 1]);
  expect([
    of('host_state', 'down.test', 'closed'),
    of('host_state', 'down.test'),
    of('host_calls', 'down.test'),
  ]).toEqual([0, 1, 30]);
  expect([of('host_state', 'partly.test', 'closed'), of('host_kinds_not_closed', 'partly.test')]).toEqual([1, 1]);
  expect([read('state', 'http', 'closed'), read('calls', 'http')]).toEqual([1, read('host_calls', 'http')]);
  await pass(300);
});

it('keeps the same 50 hosts, until one is in trouble or they fall idle', async () => {
  const { app } = await startApp([HOSTS, CircuitBreakerPrometheusModule]);
  jest.useFakeTimers();
  const listed = async () => [...new Set((await register.metrics()).match(/(?<=remote_host=")[^"]+/g))].sort();
  for (let host = 0; host < 60; host++) await callHost(app, `${host}.idle.test`);
  const first = await listed();
  await callHost(app, 'new.test');
  expect([first.length, await listed()]).toEqual([50, first]);

  await callHost(app, 'down.test', { status: 503, times: 30 });
  await callHost(app, 'failing.test', { status: 503 });
  for (let call = 0; call < 20; call++) void callHost(app, 'hung.test', { ms: 5000 });
  expect((await listed()).filter((host) => !first.includes(host))).toEqual(['down.test', 'failing.test', 'hung.test']);

  await pass(600_000);
  await callHost(app, 'new.test');
  expect(await listed()).toEqual(expect.arrayContaining(['new.test', 'down.test']));
  expect(await listed()).toHaveLength(50);
});

it("takes the higher of two apps' latencies to a host", async () => {
  const apps = [];
  for (const ms of [100, 300]) apps.push([ms, await startApp([HOSTS, CircuitBreakerPrometheusModule])]);
  jest.useFakeTimers();
  await Promise.all([...apps.map(([ms, { app }]) => callHost(app, 'a.test', { ms })), pass(300)]);
  const read = await scrape();
  expect([read('host_latency_seconds', 'http', '50'), read('host_calls', 'http')]).toEqual([0.3, 2]);
});

it('publishes the counts of a trial, for a breaker that only observes', async () => {
  const { registry } = await startApp(CircuitBreakerPrometheusModule);
  const { counts } = registry.register('trial', { observeOnly: true }).core.root;
  const trial = { wouldRefuse: 4, wouldRefuseButSucceeded: 3, wouldHold: 2, wouldTimeOut: 1 };
  for (const [count, times] of Object.entries(trial)) for (let time = 0; time < times; time++) counts.addToTrial(count);
  const read = await scrape();
  const names = ['refuse', 'refuse_but_succeeded', 'hold', 'time_out'].map((name) => `trial_would_${name}`);
  expect(['observe_only', ...names].map((name) => read(name, 'trial'))).toEqual([1, 4, 3, 2, 1]);
  expect([read('observe_only', 'mixed'), read(names[0], 'mixed')]).toEqual([0, undefined]);
});

it('shows half-open with no traffic, and drops a removed breaker', async () => {
  const { registry } = await startApp(CircuitBreakerPrometheusModule);
  jest.useFakeTimers();
  await play(registry.get('tripped'), 'FF');
  await pass(3_600_000);
  expect((await scrape())('state', 'tripped', 'half-open')).toBe(1);
  registry.reconfigure({ breakers: { mixed: {} } });
  expect(await register.metrics()).not.toContain('tripped');
});

it('leaves nothing in the registry when the app closes, and starts again from zero', async () => {
  for (let round = 0; round < 2; round++) {
    const { registry, close } = await startApp([
      CircuitBreakerPrometheusModule,
      CircuitBreakerPrometheusModule.forRoot(),
    ]);
    await play(registry.get('mixed'), 'S');
    expect((await scrape())('calls', 'mixed', 'success')).toBe(1);
    await close();
    expect(register.getMetricsAsArray()).toEqual([]);
  }
});

it('adds two apps up in one registry, unless labels or registries tell them apart', async () => {
  const own = new Registry();
  const options = [{}, {}, { labels: { app: 'worker' } }, { registry: own }];
  const apps = [];
  for (const each of options) apps.push(await startApp(CircuitBreakerPrometheusModule.forRoot(each)));
  for (const { registry } of apps) await play(registry.get('mixed'), 'S');
  const lines = async (registry) => (await registry.metrics()).match(/\{.*breaker="mixed",outcome="success".*/g);

  const worker = '{app="worker",breaker="mixed",outcome="success"} 1';
  expect(await lines(register)).toEqual(['{breaker="mixed",outcome="success"} 2', worker]);
  expect(await lines(own)).toEqual(['{breaker="mixed",outcome="success"} 1']);
  await apps[0].close();
  await apps[1].close();
  expect(await lines(register)).toEqual([worker]);
});

it('works in an OpenMetrics registry, with its default labels, and after it was cleared', async () => {
  const registry = new Registry();
  registry.setContentType(Registry.OPENMETRICS_CONTENT_TYPE);
  await startApp(CircuitBreakerPrometheusModule.forRoot({ registry }));
  registry.clear();
  registry.setDefaultLabels({ zone: 'a' });
  await startApp(CircuitBreakerPrometheusModule.forRoot({ registry }));
  expect(await registry.metrics()).toContain('circuit_breaker_timeouts_total{breaker="mixed",zone="a"} 0');
});

it('names a faulty option and a missing root module', async () => {
  expect(() => CircuitBreakerPrometheusModule.forRoot({ pth: 'metrics' })).toThrow('Did you mean "path"?');
  expect(() => CircuitBreakerPrometheusModule.forRoot({ registry: {} })).toThrow("a Registry from 'prom-client'");
  expect(() => CircuitBreakerPrometheusModule.forRoot({ maxHosts: -1 })).toThrow('maxHosts');
  expect(() => CircuitBreakerPrometheusModule.forRoot({ labels: { host: 'web-1' } })).not.toThrow();
  for (const name of ['state', 'remote_host', 'my-app']) {
    expect(() => CircuitBreakerPrometheusModule.forRoot({ labels: { [name]: 'x' } })).toThrow('expected labels named');
  }
  const alone = Test.createTestingModule({ imports: [CircuitBreakerPrometheusModule] }).compile();
  await expect(alone).rejects.toThrow('CircuitBreakerModule.forRoot()');
});
