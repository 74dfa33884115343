import { describe, expect, it } from '@jest/globals';
import { Catch, Controller, Get, HttpException, Inject, Module, Param, UseFilters, UseGuards } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '../support/fastify.js';
import { CircuitOpenError } from 'nestjs-firebreak';
import { Refusing, RefusingGuard, refusingRoot } from './refusing.js';
import { serve } from './support.js';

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
  const start = (providers = []) => serve({ imports: [refusingRoot(), Shop], providers }, new Adapter());

  it.each([
    ['CIRCUIT_OPEN', 503, AN_HOUR],
    ['CALL_TIMEOUT', 504, null],
    ['BULKHEAD_FULL', 503, null],
    ['RATE_LIMITED', 503, AN_HOUR],
  ])('%s answers %i, and tells nothing of the dependency', async (code, statusCode, retryAfter) => {
    const response = await (await start()).request(`/handler/${code}`);
    expect([response.status, response.headers.get('retry-after')]).toEqual([statusCode, retryAfter]);
    const body = await response.text();
    expect(JSON.parse(body)).toMatchObject({ statusCode, code });
    expect(body).not.toMatch(/secret|tenant|reach/);
  });

  it.each(['/guard', '/middleware'])('a refusal in a %s answers the same', async (path) => {
    const response = await (await start()).request(path);
    expect([response.status, response.headers.get('retry-after')]).toEqual([503, AN_HOUR]);
    expect(await response.json()).toMatchObject({ code: 'CIRCUIT_OPEN' });
  });

  it.each([
    ['everything', []],
    ['HttpException', [HttpException]],
    ['CircuitOpenError', [CircuitOpenError]],
  ])("the app's global filter for %s answers, and Retry-After stays", async (_, types) => {
    const { request } = await start([{ provide: APP_FILTER, useClass: filterFor(...types) }]);
    for (const path of ['/handler/CIRCUIT_OPEN', '/guard']) {
      const response = await request(path);
      expect([response.status, response.headers.get('retry-after')]).toEqual([418, AN_HOUR]);
      expect(await response.json()).toEqual({ own: 'CIRCUIT_OPEN', breaker: 'CIRCUIT_OPEN' });
    }
  });

  it("a handler's own filter answers", async () => {
    expect((await (await start()).request('/filtered')).status).toBe(418);
  });

  it("the app's other errors are left alone", async () => {
    const response = await (await start()).request('/other');
    expect([response.status, response.headers.get('retry-after')]).toEqual([503, null]);
  });
});
