import { describe, expect, it } from '@jest/globals';
import {
  Catch,
  Controller,
  Get,
  HttpException,
  Inject,
  Module,
  Param,
  Res,
  Scope,
  UseFilters,
  UseGuards,
} from '@nestjs/common';
import { APP_FILTER, ApplicationConfig } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { CircuitBreaker, CircuitBreakerExceptionFilter, CircuitOpenError, Fallback } from 'nestjs-firebreak';
import { Refusing, RefusingGuard, refusingRoot } from './refusing.js';
import { root, serve } from './support.js';

function filterFor(...types) {
  @Catch(...types)
  class Filter {
    catch(error, host) {
      host.switchToHttp().getResponse().status(418).send({ own: error.code, breaker: error.breaker });
    }
  }
  return Filter;
}

@Controller()
class Routes {
  constructor(private readonly refusing: Refusing) {}

  @Get('handler/:code')
  handler(@Param('code') code: string) {
    return this.refusing.with(code);
  }

  @Get('guard')
  @UseGuards(RefusingGuard)
  guard() {}

  @Get('middleware')
  middleware() {}

  @Get('filtered')
  @UseFilters(filterFor(CircuitOpenError))
  filtered() {
    return this.refusing.with('CIRCUIT_OPEN');
  }

  @Get('other')
  other() {
    throw new HttpException({ code: 'MAINTENANCE', retryAfterMs: 5000 }, 503);
  }
}

@Module({ controllers: [Routes], providers: [Refusing] })
class Shop {
  constructor(@Inject(Refusing) private readonly refusing) {}

  configure(consumer) {
    consumer.apply(() => this.refusing.with('CIRCUIT_OPEN')).forRoutes('middleware');
  }
}

/** An hour, less the time that the request took. */
const AN_HOUR = expect.stringMatching(/^3[56]\d\d$/);

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])('on %s', (_, Adapter) => {
  const start = (providers = [], prepare?) =>
    serve({ imports: [refusingRoot(), Shop], providers }, new Adapter(), prepare);

  it.each([
    ['CIRCUIT_OPEN', 503, AN_HOUR],
    ['CALL_TIMEOUT', 504, null],
    ['BULKHEAD_FULL', 503, '1'],
    ['OVERLOADED', 503, '1'],
    ['RATE_LIMITED', 503, AN_HOUR],
  ])('%s answers %i, and tells nothing of the dependency', async (code, statusCode, retryAfter) => {
    const response = await (await start()).request(`/handler/${code}`);
    expect([response.status, response.headers.get('retry-after')]).toEqual([statusCode, retryAfter]);
    const body = await response.text();
    expect(JSON.parse(body)).toMatchObject({ statusCode, code });
    expect(body).not.toMatch(/secret|tenant|reach/);
  });

  it.each(['/guard', '/middleware'])('a refusal in a %s has its status, body and Retry-After', async (path) => {
    const response = await (await start()).request(path);
    expect([response.status, (await response.json()).code]).toEqual([503, 'CIRCUIT_OPEN']);
    expect(response.headers.get('retry-after')).toEqual(AN_HOUR);
  });

  it.each([
    ['a class', [{ provide: APP_FILTER, useClass: CircuitBreakerExceptionFilter }]],
    ['an instance', [{ provide: APP_FILTER, useValue: new CircuitBreakerExceptionFilter() }]],
  ])('CircuitBreakerExceptionFilter, as %s, answers where mapErrors is off', async (_, providers) => {
    const imports = [refusingRoot({ mapErrors: false }), Shop];
    const { request } = await serve({ imports, providers }, new Adapter());
    for (const path of ['/guard', '/middleware', '/handler/CIRCUIT_OPEN']) {
      const response = await request(path);
      expect([response.status, response.headers.get('retry-after')]).toEqual([503, AN_HOUR]);
      expect(response.headers.get('content-type')).toMatch('application/json');
      expect(await response.json()).toMatchObject({ code: 'CIRCUIT_OPEN' });
    }
  });

  it('mapErrors: false leaves the filter out', async () => {
    const { app, request } = await serve({ imports: [refusingRoot({ mapErrors: false }), Shop] }, new Adapter());
    const response = await request('/handler/CIRCUIT_OPEN');
    expect([response.status, response.headers.get('retry-after')]).toEqual([503, null]);
    expect(app.get(ApplicationConfig).getGlobalFilters()).toEqual([]);
  });

  it.each([
    ['returns a value', () => ({ from: 'fallback' })],
    ['answers by itself', (_error, response) => response.send({ from: 'fallback' })],
    ['answers later', (_error, response) => void setImmediate(() => response.send({ from: 'fallback' }))],
  ])('a route that takes @Res() is answered once by a fallback that %s', async (_, fallback) => {
    @Controller()
    class Manual {
      @Get()
      @CircuitBreaker('api')
      @Fallback(fallback)
      async get(@Res() _response) {
        throw new Error('down');
      }
    }
    const { request, registry } = await serve({ imports: [root()], controllers: [Manual] }, new Adapter());
    expect(await (await request('/')).json()).toEqual({ from: 'fallback' });
    registry.get('api').forceOpen();
    expect(await (await request('/')).json()).toEqual({ from: 'fallback' });
  });

  it.each([
    ['everything', []],
    ['HttpException', [HttpException]],
    ['CircuitOpenError', [CircuitOpenError]],
  ])("the app's global filter for %s answers, and Retry-After stays", async (_, types) => {
    const { request } = await start([{ provide: APP_FILTER, useClass: filterFor(...types) }]);
    expect((await request('/handler/CIRCUIT_OPEN')).headers.get('retry-after')).toEqual(AN_HOUR);
    for (const path of ['/handler/CIRCUIT_OPEN', '/guard']) {
      const response = await request(path);
      expect([response.status, await response.json()]).toEqual([418, { own: 'CIRCUIT_OPEN', breaker: 'CIRCUIT_OPEN' }]);
    }
  });

  const byProvider = (scope) => (useClass) => start([{ provide: APP_FILTER, useClass, scope }]);
  it.each([
    ['useGlobalFilters()', (Filter) => start([], (app) => app.useGlobalFilters(new Filter()))],
    ['a request-scoped provider', byProvider(Scope.REQUEST)],
    ['a transient provider', byProvider(Scope.TRANSIENT)],
  ])('a global filter from %s answers what it catches, and Retry-After stays', async (_, startWith) => {
    const { request } = await startWith(filterFor(CircuitOpenError));
    for (const [code, status] of Object.entries({ CIRCUIT_OPEN: 418, RATE_LIMITED: 503 })) {
      const response = await request(`/handler/${code}`);
      expect([response.status, response.headers.get('retry-after')]).toEqual([status, AN_HOUR]);
    }
  });

  it('of two global filters that match, the later answers', async () => {
    const earlier = { catch: (_error, host) => host.switchToHttp().getResponse().status(500).send() };
    const later = new (filterFor(HttpException))();
    const { request } = await start([], (app) => app.useGlobalFilters(earlier, later, new (filterFor(RangeError))()));
    expect((await request('/guard')).status).toBe(418);
  });

  it("a handler's own filter answers", async () => {
    expect((await (await start()).request('/filtered')).status).toBe(418);
  });

  it("the app's other errors are left alone", async () => {
    const response = await (await start()).request('/other');
    expect([response.status, response.headers.get('retry-after')]).toEqual([503, null]);
  });
});
