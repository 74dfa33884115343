import { describe, expect, it, jest } from '@jest/globals';
import { Controller, Get, Header, Param, ParseIntPipe, Post, Res, Scope, UseInterceptors } from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { CircuitBreakerInterceptor, CircuitBreakerRegistry, SkipCircuitBreaker } from 'nestjs-firebreak';
import { NEVER } from 'rxjs';
import { deferred, never } from '../support/calls.js';
import { boot, root, serve } from './support.js';

const Nothing = () => {};
const tripsAtOnce = { trip: { consecutiveFailures: 1 }, openFor: '1h' };

async function start({ api = tripsAtOnce, options = {}, place = 'app', adapter = undefined, scope = undefined }) {
  const interceptor = CircuitBreakerInterceptor('api', options);
  const At = (wanted) => (place === wanted ? UseInterceptors(interceptor) : Nothing);
  const seen = { failures: 0, work: deferred() };
  const fail = () => Promise.reject(new Error(`down ${++seen.failures}`));

  @Controller({ scope })
  @At('controller')
  class Routes {
    @Get('fail')
    @At('handler')
    fail() {
      return fail();
    }

    @Post('fail')
    post() {
      return fail();
    }

    @Get('ok/:id')
    @At('handler')
    ok(@Param('id', ParseIntPipe) id: number) {
      return { id };
    }

    @Get('slow')
    async slow() {
      return seen.work.promise;
    }
  }
  const providers = place === 'app' ? [{ provide: APP_INTERCEPTOR, useClass: interceptor }] : [];
  const served = await serve(
    { imports: [root({ breakers: { api } })], controllers: [Routes], providers },
    adapter,
    (app) => {
      app.useLogger(false);
      if (place === 'app, with new') app.useGlobalInterceptors(new interceptor());
    },
  );
  return { ...served, seen, status: async (path, init?) => (await served.request(path, init)).status };
}

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])('on %s', (_, Adapter) => {
  it.each(['handler', 'controller', 'app', 'app, with new'])('on the %s, each handler has a circuit', async (place) => {
    const { request, status, seen } = await start({ place, adapter: new Adapter() });
    expect(await status('/fail')).toBe(500);
    const refused = await request('/fail');
    expect([refused.status, refused.headers.has('retry-after'), seen.failures]).toEqual([503, true, 1]);
    expect(await (await request('/ok/7')).json()).toEqual({ id: 7 });
  });
});

it("a request-scoped controller's requests share their handler's circuit", async () => {
  const { status } = await start({ place: 'controller', scope: Scope.REQUEST });
  expect([await status('/fail'), await status('/fail')]).toEqual([500, 503]);
});

it('controllers of one name have separate circuits', async () => {
  const version = (path) => {
    @Controller(path)
    @UseInterceptors(CircuitBreakerInterceptor('api'))
    class Users {
      @Get()
      list() {}
    }
    return Users;
  };
  const { request, registry } = await serve({ controllers: [version('v1'), version('v2')] });
  registry.get('api').forKey('Users.list').forceOpen();
  expect([(await request('/v1')).status, (await request('/v2')).status]).toEqual([503, 200]);
});

it('key chooses the circuit', async () => {
  const { status } = await start({ options: { key: (context) => context.switchToHttp().getRequest().query.tenant } });
  await status('/fail?tenant=a');
  expect([await status('/ok/1?tenant=a'), await status('/ok/1?tenant=b')]).toEqual([503, 200]);
});

it("a client's bad input opens nothing", async () => {
  const { status } = await start({});
  expect([await status('/ok/x'), await status('/ok/x'), await status('/ok/1')]).toEqual([400, 400, 200]);
});

it('skips health checks and what has @SkipCircuitBreaker(), unless it is on the handler itself', async () => {
  const interceptor = CircuitBreakerInterceptor('api');
  @Controller()
  class Health {
    constructor(readonly health: HealthCheckService) {}

    @Get('health')
    @HealthCheck({ swaggerDocumentation: false })
    check() {}

    @Get('beside-health')
    beside() {}
  }
  @Controller()
  class Routes {
    @Get('uncached')
    @Header('Cache-Control', 'no-cache, no-store, must-revalidate')
    uncached() {}

    @Get('handler')
    @SkipCircuitBreaker()
    handler() {}
  }
  @Controller()
  @SkipCircuitBreaker()
  class Skipped {
    @Get('controller')
    controller() {}

    @Get('asked')
    @UseInterceptors(interceptor)
    asked() {}
  }
  const { request, registry } = await serve({
    imports: [root(), TerminusModule],
    controllers: [Health, Routes, Skipped],
    providers: [{ provide: APP_INTERCEPTOR, useClass: interceptor }],
  });
  registry.get('api').forceOpen();
  const expected = { health: 200, 'beside-health': 503, uncached: 503, handler: 200, controller: 200, asked: 503 };
  for (const [path, status] of Object.entries(expected))
    expect([path, (await request(`/${path}`)).status]).toEqual([path, status]);
});

it('retries a GET and not a POST', async () => {
  const { status, seen } = await start({ api: { trip: false }, options: { retry: { delay: 0 } } });
  await status('/fail', { method: 'POST' });
  expect(seen.failures).toBe(1);
  await status('/fail');
  expect(seen.failures).toBe(4);
});

it('a handler that timed out keeps its bulkhead slot until it answers', async () => {
  const { request, status, seen } = await start({ api: { timeout: 1, bulkhead: { maxConcurrent: 1 } } });
  expect(await status('/slow')).toBe(504);
  expect(await (await request('/slow')).json()).toMatchObject({ code: 'BULKHEAD_FULL' });
  seen.work.resolve('done');
  expect(await status('/slow')).not.toBe(503);
});

it('does not retry a handler whose response has begun', async () => {
  @Controller()
  @UseInterceptors(CircuitBreakerInterceptor('api', { retry: { delay: 0 } }))
  class Rows {
    runs = 0;

    @Get()
    async get(@Res() response) {
      response.end(`row ${++this.runs}`);
      throw new Error('down');
    }
  }
  const { app, request } = await serve({ controllers: [Rows] }, undefined, (app) => app.useLogger(false));
  expect(await (await request('/')).text()).toBe('row 1');
  expect(app.get(CircuitBreakerRegistry).get('api').snapshot().totals).toMatchObject({ failures: 1, retries: 0 });
});

it('has no timeout unless one is set', async () => {
  const Interceptor = CircuitBreakerInterceptor('api');
  const interceptor = (await boot({ providers: [Interceptor] })).get(Interceptor);
  jest.useFakeTimers();
  const context = new ExecutionContextHost([], class Routes {}, never);
  const subscription = interceptor.intercept(context, { handle: () => NEVER }).subscribe({ error() {} });
  jest.advanceTimersByTime(3_600_000);
  jest.useRealTimers();
  expect(subscription.closed).toBe(false);
  subscription.unsubscribe();
});
