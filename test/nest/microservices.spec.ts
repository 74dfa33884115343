import { credentials, loadPackageDefinition } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { describe, expect, it } from '@jest/globals';
import { Catch, Controller, UseFilters, UseGuards, UseInterceptors } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { ClientProxyFactory, GrpcMethod, MessagePattern, RpcException, Transport } from '@nestjs/microservices';
import { Test } from '@nestjs/testing';
import {
  CircuitBreakerError,
  CircuitBreakerExceptionFilter,
  CircuitBreakerInterceptor,
  CircuitOpenError,
} from 'nestjs-firebreak';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { firstValueFrom, from, throwError } from 'rxjs';
import { outcomeOf } from '../support/calls.js';
import { CODES, Refusing, RefusingGuard, refusingRoot } from './refusing.js';
import { closedAfterTest } from './support.js';

function filterFor(...types) {
  @Catch(...types)
  class Filter {
    catch(error) {
      return throwError(() => ({ caught: error.cause.name, breaker: error.breaker }));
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
    @UseFilters(CircuitBreakerExceptionFilter)
    guard() {}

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
    const module = await compile(Handlers, providers, rootOptions);
    const options = { transport: Transport.TCP, options: { host: '127.0.0.1', port: 0 } };
    const app = closedAfterTest(isHybrid ? module.createNestApplication() : module.createNestMicroservice(options));
    const microservice = isHybrid ? app.connectMicroservice(options) : app;
    await microservice.listen();
    const { port } = microservice.unwrap().address();
    const client = closedAfterTest(ClientProxyFactory.create({ options: { host: '127.0.0.1', port } }));
    return (pattern, code = 'CIRCUIT_OPEN') => outcomeOf(firstValueFrom(client.send(pattern, code)));
  }

  it.each([
    ['a microservice', false],
    ['a hybrid app', true],
  ])('%s sends the code from handlers, streams, and with our filter guards', async (_, isHybrid) => {
    const send = await start(isHybrid);
    for (const code of CODES) expect(await send('handler', code)).toMatchObject({ code });
    for (const pattern of ['stream', 'guard']) {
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
    expect(await send('handler')).toEqual({ caught: 'CircuitOpenError', breaker: 'CIRCUIT_OPEN' });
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
    @UseFilters(CircuitBreakerExceptionFilter)
    guarded() {}
  }
  // A socket file, because Nest does not tell which port gRPC chose.
  const folder = mkdtempSync(join(tmpdir(), 'firebreak-'));
  closedAfterTest({ close: () => rmSync(folder, { recursive: true }) });
  const [url, protoPath] = [`unix:${join(folder, 'grpc')}`, 'test/nest/refusing.proto'];
  const options = { transport: Transport.GRPC, options: { url, protoPath, package: 'shop' } };
  await closedAfterTest((await compile(Shop)).createNestMicroservice(options)).listen();
  const client = closedAfterTest(
    new (loadPackageDefinition(loadSync(protoPath)).shop.Shop)(url, credentials.createInsecure()),
  );
  const call = (method, code) => new Promise((resolve) => client[method]({ code }, resolve));

  const statuses = { CIRCUIT_OPEN: 14, CALL_TIMEOUT: 4, BULKHEAD_FULL: 8, RATE_LIMITED: 8, OVERLOADED: 14 };
  for (const [code, status] of Object.entries(statuses)) {
    expect(await call('handler', code)).toMatchObject({ code: status, details: expect.stringMatching(`^${code}: `) });
  }
  const { code, metadata } = await call('guarded', '');
  expect(code).toBe(14);
  expect(Number(metadata.get('grpc-retry-pushback-ms')[0])).toBeGreaterThan(3_500_000);
});
