import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Controller, Get, UseInterceptors } from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import { ClientProxyFactory, EventPattern, MessagePattern, Transport } from '@nestjs/microservices';
import { ExpressAdapter } from '@nestjs/platform-express';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { Test } from '@nestjs/testing';
import { CircuitBreakerInterceptor, CircuitBreakerRegistry, OverloadedError } from 'nestjs-firebreak';
import { firstValueFrom, of } from 'rxjs';
import { LoadShedder } from '../../libs/circuit-breaker/src/shedding/load-shedder.js';
import { deferred, outcomeOf } from '../support/calls.js';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { until } from '../support/until.js';
import { boot, closedAfterTest, root, serve } from './support.js';

const tripsAtOnce = { trip: { consecutiveFailures: 1 }, openFor: '1h' };

afterEach(() => {
  jest.restoreAllMocks();
  jest.useRealTimers();
});

/** The rule has its own spec. Here it admits only the given priorities. */
function overload(...admitted: string[]) {
  const { admit } = LoadShedder.prototype;
  return jest.spyOn(LoadShedder.prototype, 'admit').mockImplementation(function (now, priorityOf) {
    admit.call(this, now, () => 'normal');
    return admitted.includes(priorityOf());
  });
}

async function start({ options = { shed: true }, api = tripsAtOnce, adapter = undefined, work = () => 'ok' } = {}) {
  const interceptor = CircuitBreakerInterceptor('api', options);

  @Controller()
  class Routes {
    constructor(private readonly health: HealthCheckService) {}

    @Get()
    async work() {
      return work();
    }

    @Get('health')
    @HealthCheck()
    check() {
      return this.health.check([]);
    }

    @Get('guarded-health')
    @HealthCheck()
    @UseInterceptors(interceptor)
    guarded() {
      return this.health.check([]);
    }
  }
  const served = await serve(
    {
      imports: [root({ breakers: { api } }), TerminusModule],
      controllers: [Routes],
      providers: [{ provide: APP_INTERCEPTOR, useClass: interceptor }],
    },
    adapter,
  );
  const events = [];
  served.registry.events$.subscribe((event) => events.push(event));
  return { ...served, events, status: async (path = '/') => (await served.request(path)).status };
}

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])('on %s', (_, Adapter) => {
  it('a shed request gets 503 with Retry-After, is told of, and counts against no circuit', async () => {
    const work = jest.fn();
    const { request, events, registry } = await start({ adapter: new Adapter(), work });
    overload();
    const response = await request('/');
    expect([response.status, response.headers.get('retry-after')]).toEqual([503, '1']);
    expect(await response.json()).toMatchObject({ code: 'OVERLOADED', retryAfterMs: 1000 });
    expect(work).not.toHaveBeenCalled();
    expect(events).toEqual([
      {
        type: 'rejected',
        reason: 'overloaded',
        waitedMs: 0,
        breaker: 'api',
        key: 'Routes.work',
        error: expect.any(OverloadedError),
      },
    ]);
    expect(registry.get('api').snapshot().totals).toMatchObject({ rejected: 1, failures: 0, opens: 0 });
    expect(registry.catalog.core('api').meter.refusals).toEqual({ overloaded: 1 });
  });

  it.each(['/health', '/guarded-health'])('the health check %s is never shed', async (path) => {
    const { status } = await start({ adapter: new Adapter() });
    overload();
    expect(await status(path)).toBe(200);
  });
});

it.each([
  ['without shed', { options: {} }],
  ['with observeOnly', { api: { observeOnly: true } }],
])('nothing is shed %s', async (_, setup) => {
  const { status } = await start(setup);
  overload();
  expect(await status()).toBe(200);
});

it('priority is read from the request', async () => {
  const priority = (context) => context.switchToHttp().getRequest().query.priority;
  const { status } = await start({ options: { shed: true, priority } });
  overload('high');
  expect([await status('/?priority=high'), await status('/?priority=low'), await status()]).toEqual([200, 503, 503]);
});

it.each([
  ['throws', () => JSON.parse('{')],
  ['returns another word', () => 'urgent'],
  ['is async', () => Promise.reject(new Error('late'))],
])('a priority that %s is reported, and counts as normal', async (_, priority) => {
  const { status, events } = await start({ options: { shed: true, priority } });
  overload('normal');
  expect(await status()).toBe(200);
  expect(events[0]).toMatchObject({ type: 'error', source: 'priority' });
});

it.each([
  [{ priority: () => 'low' }, /priority has no effect without shed/],
  [{ shed: true, priority: 'low' }, /priority is .*expected a function/],
])('%j fails at boot', async (options, message) => {
  const provider = { provide: APP_INTERCEPTOR, useClass: CircuitBreakerInterceptor('api', options) };
  await expect(boot({ providers: [provider] })).rejects.toThrow(message);
});

it('under fake timers nothing is shed, and no timer is set', async () => {
  const Interceptor = CircuitBreakerInterceptor('api', { shed: true });
  const app = await boot({ providers: [Interceptor] });
  const context = new ExecutionContextHost([], class Routes {}, function handler() {});
  overload();
  jest.useFakeTimers();
  expect(await firstValueFrom(app.get(Interceptor).intercept(context, { handle: () => of('ok') }))).toBe('ok');
  expect(jest.getTimerCount()).toBe(0);
});

it('an app without an HTTP server sheds messages, but never events', async () => {
  const event = deferred();

  @Controller()
  @UseInterceptors(CircuitBreakerInterceptor('api', { shed: true, abortOnDisconnect: true, deadlineHeader: 'x-ms' }))
  class Handlers {
    @MessagePattern('ask')
    ask() {
      return 'ok';
    }

    @EventPattern('tell')
    tell(data) {
      event.resolve(data);
    }
  }
  const module = await Test.createTestingModule({ imports: [root()], controllers: [Handlers] }).compile();
  const host = '127.0.0.1';
  const app = closedAfterTest(module.createNestMicroservice({ transport: Transport.TCP, options: { host, port: 0 } }));
  await app.listen();
  const { port } = app.unwrap().address();
  const client = closedAfterTest(ClientProxyFactory.create({ transport: Transport.TCP, options: { host, port } }));
  expect(await firstValueFrom(client.send('ask', 1))).toBe('ok');
  overload();
  expect(await outcomeOf(firstValueFrom(client.send('ask', 1)))).toMatchObject({ code: 'OVERLOADED' });
  client.emit('tell', 'news');
  expect(await event.promise).toBe('news');
});

describe('a pooled client moves to another instance, and stays there', () => {
  async function callThrice(first) {
    const second = await start({ options: {}, work: () => 'second' });
    const pool = closedAfterTest(new CircuitBreakerRegistry({ logger: false })).register('pool', {
      targets: [first.url, second.url],
      retry: true,
    });
    // The client's clock stands still, so that Retry-After cannot run out on a slow machine.
    jest.spyOn(performance, 'now').mockReturnValue(performance.now());
    const answers = [];
    for (let call = 0; call < 3; call++) answers.push(await (await pool.execute(({ target }) => fetch(target))).text());
    return [answers, first.events.filter(({ type }) => type === 'rejected').map(({ reason }) => reason)];
  }

  it('when one sheds load', async () => {
    const first = await start();
    overload();
    expect(await callThrice(first)).toEqual([['second', 'second', 'second'], ['overloaded']]);
  });

  it("when one's bulkhead is full", async () => {
    const slow = deferred();
    const first = await start({ options: {}, api: { bulkhead: { maxConcurrent: 1 } }, work: () => slow.promise });
    const held = first.status();
    await until(() => first.registry.get('api').snapshot().inFlight === 1);
    expect(await callThrice(first)).toEqual([['second', 'second', 'second'], ['bulkhead-full']]);
    slow.resolve('ok');
    await held;
  });
});

it('a real event loop that cannot keep up refuses requests, and serves again afterwards', async () => {
  const work = () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  const { status } = await start({ work });
  let isShedding = false;
  const client = async () => {
    for (let sent = 0; sent < 30 && !isShedding; sent++) if ((await status()) === 503) isShedding = true;
  };
  await Promise.all(Array.from({ length: 60 }, client));
  expect(isShedding).toBe(true);
  await until(async () => (await status()) === 200);
}, 60_000);
