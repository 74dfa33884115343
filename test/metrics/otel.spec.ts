import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { context, metrics, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { DataPointType, MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { CircuitBreakerOtelModule } from 'nestjs-firebreak/otel';
import { Subject } from 'rxjs';
import { deferred, never, outcomeOf, pass, play } from '../support/calls.js';
import { callHost, HOSTS } from '../support/hosts.js';
import { sendTraffic, startApp, totalsFrom } from './traffic.js';

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

function startSdk() {
  const reader = new Reader();
  const meterProvider = new MeterProvider({ readers: [reader] });
  async function collect() {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    const all = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    const points = (metric, breaker, label) =>
      all
        .find(({ descriptor }) => descriptor.name === `circuit_breaker.${metric}`)
        .dataPoints.filter(({ attributes }) => attributes['circuit_breaker.name'] === breaker)
        .filter(({ attributes }) => label === undefined || Object.values(attributes).includes(label));
    const read = (...series) => points(...series).reduce((sum, { value }) => sum + (value.count ?? value), 0);
    return { all, points, read };
  }
  return { meterProvider, collect };
}

afterEach(() => {
  jest.useRealTimers();
  metrics.disable();
  context.disable();
});

it('a reader agrees with snapshot()', async () => {
  const { meterProvider, collect } = startSdk();
  metrics.setGlobalMeterProvider(meterProvider);
  const { registry } = await startApp([CircuitBreakerOtelModule, CircuitBreakerOtelModule.forRoot()]);
  await collect();
  await sendTraffic(registry);
  const { all, points, read } = await collect();

  expect(registry.list()).toHaveLength(5);
  for (const { name, state, totals } of registry.list().map((breaker) => breaker.snapshot())) {
    expect(totalsFrom(read, name)).toEqual(totals);
    expect([read('state', name, state), read('state', name)]).toEqual([1, 1]);
    expect(read('refusals', name)).toBe(totals.rejected);
    expect(read('call.duration', name)).toBe(totals.successes + totals.failures);
  }
  expect(points('refusals', 'tripped', 'open')).toMatchObject([
    { attributes: { 'circuit_breaker.name': 'tripped', 'circuit_breaker.reason': 'open' }, value: 3 },
  ]);
  expect(JSON.stringify(all)).not.toContain('secret');
});

it('reports states and other counts that rise and fall as sums, which a backend may add up', async () => {
  const { meterProvider, collect } = startSdk();
  await sendTraffic((await startApp(CircuitBreakerOtelModule.forRoot({ meterProvider }))).registry);
  const { all } = await collect();
  const upAndDown = all.filter(({ dataPointType, isMonotonic }) => dataPointType === DataPointType.SUM && !isMonotonic);
  expect(upAndDown.map(({ descriptor }) => descriptor.name)).toEqual(
    ['state', 'targets', 'keys.not_closed', 'kinds.not_closed', 'in_flight', 'queued', 'observe_only'].map(
      (name) => `circuit_breaker.${name}`,
    ),
  );
  expect(all.map(({ dataPointType }) => dataPointType)).not.toContain(DataPointType.GAUGE);
});

it('gives a host series of its own, and zeroes the gauges of one that loses its place', async () => {
  const { meterProvider, collect } = startSdk();
  const { app } = await startApp([HOSTS, CircuitBreakerOtelModule.forRoot({ meterProvider, maxHosts: 1 })]);
  jest.useFakeTimers();
  await Promise.all([callHost(app, 'well.test', { ms: 250 }), pass(250)]);
  const { points } = await collect();
  expect(points('host.latency', 'http', '99')).toMatchObject([
    { attributes: { 'circuit_breaker.remote_host': 'well.test' }, value: 0.25 },
  ]);

  await callHost(app, 'down.test', { status: 503, times: 30 });
  const { read } = await collect();
  expect([read('host.state', 'http', 'well.test'), read('host.state', 'http', 'down.test')]).toEqual([0, 1]);
  expect([read('host.state', 'http', 'closed'), read('host.calls', 'http', 'down.test')]).toEqual([0, 30]);
});

it('records latency in seconds, also through an SDK that a module of the app starts', async () => {
  const { meterProvider, collect } = startSdk();
  const sdk = { provide: 'sdk', useValue: { onModuleInit: () => metrics.setGlobalMeterProvider(meterProvider) } };
  const { registry } = await startApp(CircuitBreakerOtelModule, { providers: [sdk] });
  jest.useFakeTimers();
  void outcomeOf(registry.get('mixed').execute(never, { timeout: 200 }));
  await pass(200);
  const [{ value }] = (await collect()).points('call.duration', 'mixed');
  expect(value.sum).toBeCloseTo(0.2);
  expect(value.buckets.counts[value.buckets.boundaries.indexOf(0.25)]).toBe(1);
});

it('keeps the last counts of a closed app but not its states, and starts again from zero', async () => {
  const { meterProvider, collect } = startSdk();
  const first = await startApp(CircuitBreakerOtelModule.forRoot({ meterProvider }));
  await play(first.registry.get('tripped'), 'SSS FF');
  await collect();
  await play(first.registry.get('tripped'), 'S');
  await first.close();
  const closed = await collect();
  expect([closed.read('calls', 'tripped', 'rejected'), closed.read('state', 'tripped')]).toEqual([1, 0]);

  const { registry } = await startApp(CircuitBreakerOtelModule.forRoot({ meterProvider }));
  await play(registry.get('tripped'), 'S');
  expect(totalsFrom((await collect()).read, 'tripped')).toEqual(registry.get('tripped').snapshot().totals);
});

it('counts the calls that an app makes while it shuts down', async () => {
  const { meterProvider, collect } = startSdk();
  const drain = { provide: 'drain', useValue: { onApplicationShutdown: () => play(registry.get('mixed'), 'SS') } };
  const { registry, close } = await startApp(CircuitBreakerOtelModule.forRoot({ meterProvider }), {
    providers: [drain],
  });
  await close();
  const { read } = await collect();
  expect([read('calls', 'mixed', 'success'), read('call.duration', 'mixed')]).toEqual([2, 2]);
});

it('adds two apps up, unless attributes tell them apart', async () => {
  const { meterProvider, collect } = startSdk();
  for (const attributes of [{}, {}, { app: 'worker' }]) {
    const { registry } = await startApp(CircuitBreakerOtelModule.forRoot({ meterProvider, attributes }));
    await play(registry.get('mixed'), 'S');
  }
  const points = (await collect()).points('calls', 'mixed', 'success');
  expect(points.map(({ attributes, value }) => `${attributes.app} ${value}`)).toEqual(['undefined 2', 'worker 1']);
});

describe("the caller's own span shows", () => {
  const tracer = new BasicTracerProvider().getTracer('test');

  /** Makes two calls, each in its own span, and gives the events of each. */
  async function eventsOfTwo(options, work, prepare = () => {}, call = (breaker) => outcomeOf(breaker.execute(work))) {
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    const { registry } = await startApp(CircuitBreakerOtelModule);
    jest.useFakeTimers();
    const breaker = registry.register('b', options);
    prepare(breaker);
    const spans = [tracer.startSpan('first'), tracer.startSpan('second')];
    for (const span of spans) context.with(trace.setSpan(context.active(), span), () => call(breaker));
    await pass(60_000);
    return spans.map(({ events }) =>
      events.map(({ name, attributes }) => [name, ...Object.values(attributes)].join(' ')),
    );
  }

  const fail = () => Promise.reject(new Error('down'));
  const twice = (...events) => [events, events];
  const WAIT = 'circuit_breaker.wait b 100';

  it('a wait', async () => {
    const events = await eventsOfTwo({}, never, undefined, (breaker) => breaker.core.meter.waited(381));
    expect(events).toEqual(twice('circuit_breaker.wait b 381'));
  });

  it('a refusal', async () => {
    const events = await eventsOfTwo({}, never, (breaker) => breaker.forceOpen());
    expect(events).toEqual(twice('circuit_breaker.refusal b forced-open'));
  });

  it.each([
    ['a retry after a backoff on a shared timer', { retry: { attempts: 2, jitter: false } }, fail, 'retry'],
    ['a hedge', { hedge: { after: 100 }, timeout: false }, never, 'hedge'],
    ['a failover', { retry: { attempts: 2 }, targets: ['a', 'b'] }, fail, 'failover'],
  ])('%s', async (_, options, work, reason) => {
    expect(await eventsOfTwo(options, work)).toEqual(twice(`circuit_breaker.retry b ${reason} 2`));
  });

  it('each timeout, the retry between them, and the fallback', async () => {
    const options = { timeout: 100, retry: { attempts: 2, delay: 0 } };
    const events = await eventsOfTwo(options, never, undefined, (breaker) =>
      breaker.execute(never, { fallback: () => 0 }),
    );
    const story = ['timeout b', 'retry b retry 2', 'timeout b', 'fallback b CALL_TIMEOUT'].map(
      (event) => `circuit_breaker.${event}`,
    );
    expect(events).toEqual([story, story]);
  });

  it.each([
    ['runs', () => {}, []],
    ['waits', (breaker) => breaker.forceOpen(), [WAIT]],
  ])('a deadline that ends while the call %s', async (_, prepare, waits) => {
    const events = await eventsOfTwo({ deadline: 100, waitWhileOpen: '1m' }, never, prepare);
    expect(events).toEqual(twice(...waits, 'circuit_breaker.timeout b'));
  });

  it.each([
    [Object.assign(new Error('secret'), { code: 'ECONNRESET' }), 'ECONNRESET'],
    [new Response('secret', { status: 503 }), '503'],
    [new TypeError('secret'), 'TypeError'],
    ['secret', '_OTHER'],
  ])('a fallback, with the type of the error and none of its text (%#)', async (error, type) => {
    const call = (breaker) => breaker.execute(() => Promise.reject(error), { fallback: () => 0 });
    expect(await eventsOfTwo({}, never, undefined, call)).toEqual(twice(`circuit_breaker.fallback b ${type}`));
  });

  it('the fallback of a stream that failed in another context', async () => {
    const source = new Subject();
    const events = await eventsOfTwo(
      {},
      never,
      () => setTimeout(() => source.error(new Error('down')), 100),
      (breaker) => breaker.observe(() => source, { fallback: () => 0 }).subscribe(),
    );
    expect(events).toEqual(twice('circuit_breaker.fallback b Error'));
  });

  it('a refusal when its time in the queue is up', async () => {
    const bulkhead = { maxConcurrent: 1, maxQueued: 2, queueTimeout: 100 };
    const events = await eventsOfTwo({ bulkhead }, never, (breaker) => void outcomeOf(breaker.execute(never)));
    expect(events).toEqual(twice(WAIT, 'circuit_breaker.refusal b bulkhead-full'));
  });

  it("a refusal when another call's failure wakes it in the queue", async () => {
    const options = { bulkhead: { maxConcurrent: 1, maxQueued: 2 }, trip: { consecutiveFailures: 1 } };
    const events = await eventsOfTwo(options, never, (breaker) => {
      const work = deferred();
      void outcomeOf(breaker.execute(() => work.promise));
      setTimeout(() => work.reject(new Error('down')), 100);
    });
    expect(events).toEqual(twice(WAIT, 'circuit_breaker.refusal b open'));
  });
});

it('does not let a faulty SDK fail a call', async () => {
  const meter = Object.create(new MeterProvider().getMeter('test'));
  const record = jest.fn(() => {
    throw new Error('broken');
  });
  meter.createHistogram = () => ({ record });
  const { registry } = await startApp(CircuitBreakerOtelModule.forRoot({ meterProvider: { getMeter: () => meter } }));
  expect(await registry.get('mixed').execute(async () => 'ok')).toBe('ok');
  expect(record).toHaveBeenCalledTimes(1);
});
