import { describe, expect, it } from '@jest/globals';
import { Catch, Controller, Get, Scope, UseFilters, UseGuards, UseInterceptors } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import {
  ClientProxyFactory,
  EventPattern,
  GrpcMethod,
  MessagePattern,
  RpcException,
  Transport,
} from '@nestjs/microservices';
import { Test } from '@nestjs/testing';
import {
  CircuitBreakerError,
  CircuitBreakerExceptionFilter,
  CircuitBreakerInterceptor,
  CircuitOpenError,
} from 'nestjs-firebreak';
import { firstValueFrom, from, throwError } from 'rxjs';
import { deferred, outcomeOf } from '../support/calls.js';
import { serveGrpc } from './grpc.js';
import { CODES, Refusing, RefusingGuard, refusingRoot } from './refusing.js';
import { closedAfterTest } from './support.js';

function filterFor(...types) {
  @Catch(...types)
  class Filter {
    catch(error) {
      return throwError(() => ({ caught: error.constructor.name, breaker: error.breaker }));
    }
  }
  return Filter;
}

function compile(controller, providers = [], options = {}) {
  const metadata = { imports: [refusingRoot(options)], controllers: [controller], providers: [Refusing, ...providers] };
  return Test.createTestingModule(metadata).compile();
}

describe('over TCP', () => {
  @Controller()
  class Handlers {
    constructor(private readonly refusing: Refusing) {}

    @MessagePattern('handler')
    handler(code) {
      return this.refusing.with(code);
    }

    @MessagePattern('stream')
    stream(code) {
      return from(this.refusing.with(code));
    }

    @MessagePattern('guard')
    @UseGuards(RefusingGuard)
    guard() {}

    @MessagePattern('bound')
    @UseGuards(RefusingGuard)
    @UseFilters(CircuitBreakerExceptionFilter)
    bound() {}

    @MessagePattern('shedding')
    @UseInterceptors(CircuitBreakerInterceptor('RATE_LIMITED'))
    shedding() {
      return 'ok';
    }

    @MessagePattern('filtered')
    @UseFilters(filterFor(CircuitOpenError))
    filtered(code) {
      return this.refusing.with(code);
    }
  }

  async function start(isHybrid, providers?, rootOptions?) {
    return (await listen(await compile(Handlers, providers, rootOptions), isHybrid)).send;
  }

  async function listen(module, isHybrid) {
    const options = { transport: Transport.TCP, options: { host: '127.0.0.1', port: 0 } };
    const app = closedAfterTest(isHybrid ? module.createNestApplication() : module.createNestMicroservice(options));
    const microservice = isHybrid ? app.connectMicroservice(options) : app;
    await microservice.listen();
    const { port } = microservice.unwrap().address();
    const client = closedAfterTest(ClientProxyFactory.create({ options: { host: '127.0.0.1', port } }));
    const send = (pattern, code = 'CIRCUIT_OPEN') => outcomeOf(firstValueFrom(client.send(pattern, code)));
    return { app, client, send };
  }

  it.each([
    ['a microservice', false],
    ['a hybrid app', true],
  ])('%s sends the code from handlers, streams and guards', async (_, isHybrid) => {
    const send = await start(isHybrid);
    for (const code of CODES) expect(await send('handler', code)).toMatchObject({ code });
    for (const pattern of ['stream', 'guard', 'bound']) {
      const error = await send(pattern);
      expect(error).toMatchObject({ code: 'CIRCUIT_OPEN', statusCode: 503, retryAfterMs: expect.any(Number) });
      expect(JSON.stringify(error)).not.toMatch(/secret|tenant/);
    }
  });

  it.each([
    ['everything', []],
    ['RpcException', [RpcException]],
    ['CircuitBreakerError', [CircuitBreakerError]],
  ])("the app's global filter for %s answers", async (_, types) => {
    const send = await start(false, [{ provide: APP_FILTER, useClass: filterFor(...types) }]);
    for (const pattern of ['handler', 'stream', 'guard'])
      expect(await send(pattern)).toEqual({ caught: 'RpcException', breaker: 'CIRCUIT_OPEN' });
  });

  it('a request-scoped global filter gets the error as it is, and leaves the others their code', async () => {
    const send = await start(false, [
      { provide: APP_FILTER, useClass: filterFor(CircuitOpenError), scope: Scope.REQUEST },
    ]);
    expect(await send('handler')).toMatchObject({ caught: 'CircuitOpenError' });
    expect(await send('handler', 'CALL_TIMEOUT')).toMatchObject({ code: 'CALL_TIMEOUT' });
  });

  it("a controller's own filter gets the error as it is", async () => {
    @Controller()
    @UseFilters(filterFor())
    class Filtered extends Handlers {}
    const { send } = await listen(await compile(Filtered), true);
    expect(await send('handler')).toMatchObject({ caught: 'CircuitOpenError' });
  });

  it.each(['DEFAULT', 'REQUEST'])("a hybrid app's global filter of scope %s answers routes only", async (scope) => {
    @Controller()
    class Both {
      @Get()
      @MessagePattern('both')
      @UseGuards(RefusingGuard)
      both() {}
    }
    class Teapot {
      catch(_error, host) {
        host.switchToHttp().getResponse().status(418).end();
      }
    }
    const module = await compile(Both, [{ provide: APP_FILTER, useClass: Teapot, scope: Scope[scope] }]);
    const { app, send } = await listen(module, true);
    await app.listen(0, '127.0.0.1');
    const response = await fetch(await app.getUrl());
    expect([response.status, response.headers.has('retry-after')]).toEqual([418, true]);
    expect(await send('both')).toMatchObject({ code: 'CIRCUIT_OPEN' });
  });

  it('two apps that share a controller each keep their own filters', async () => {
    const filtered = await compile(Handlers, [{ provide: APP_FILTER, useClass: filterFor() }]);
    const plain = await listen(await compile(Handlers), false);
    expect(await (await listen(filtered, false)).send('handler')).toMatchObject({ caught: 'RpcException' });
    expect(await plain.send('handler')).toMatchObject({ code: 'CIRCUIT_OPEN' });
  });

  it('a refused event, whose answer nobody hears, is logged', async () => {
    @Controller()
    class Events {
      @EventPattern('placed')
      @UseGuards(RefusingGuard)
      placed() {}
    }
    const logged = deferred();
    const { client } = await listen(await compile(Events, [], { logger: { warn() {}, error: logged.resolve } }), false);
    client.emit('placed', {});
    expect(await logged.promise).toMatch(/A handler of Events failed.*refused the call/);
  });

  it('mapErrors: false leaves the error to Nest, also where an earlier app mapped it', async () => {
    await start(true);
    const send = await start(true, [], { mapErrors: false });
    expect(await send('handler')).toMatchObject({ message: 'Internal server error' });
  });

  it('CircuitBreakerInterceptor sheds messages', async () => {
    const send = await start(true);
    expect([await send('shedding'), await send('shedding')]).toMatchObject(['ok', { code: 'RATE_LIMITED' }]);
  });

  it('a filter for one of our errors leaves the others their code', async () => {
    const send = await start(true);
    expect(await send('filtered')).toMatchObject({ caught: 'CircuitOpenError' });
    expect(await send('filtered', 'CALL_TIMEOUT')).toMatchObject({ code: 'CALL_TIMEOUT' });
  });
});

it('gRPC clients get a status, our code in the details, and a pushback', async () => {
  @Controller()
  class Shop {
    constructor(private readonly refusing: Refusing) {}

    @GrpcMethod()
    handler({ code }) {
      return this.refusing.with(code);
    }

    @GrpcMethod()
    @UseGuards(RefusingGuard)
    guarded() {}
  }
  const client = await serveGrpc(await compile(Shop));
  const call = (method, code) => new Promise((resolve) => client[method]({ code }, resolve));

  const statuses = { CIRCUIT_OPEN: 14, CALL_TIMEOUT: 4, BULKHEAD_FULL: 8, RATE_LIMITED: 8, OVERLOADED: 14 };
  for (const [code, status] of Object.entries(statuses)) {
    expect(await call('handler', code)).toMatchObject({ code: status, details: expect.stringMatching(`^${code}: `) });
  }
  const { code, metadata } = await call('guarded', '');
  expect(code).toBe(14);
  expect(Number(metadata.get('grpc-retry-pushback-ms')[0])).toBeGreaterThan(3_500_000);
});
