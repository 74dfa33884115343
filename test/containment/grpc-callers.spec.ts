import { describe, expect, it } from '@jest/globals';
import { credentials, loadPackageDefinition, status } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { Controller, UseInterceptors } from '@nestjs/common';
import { GrpcMethod, GrpcStreamCall, GrpcStreamMethod, Transport } from '@nestjs/microservices';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { CircuitBreakerInterceptor } from 'nestjs-firebreak';
import { concat, defer, of } from 'rxjs';
import { closedAfterTest, compile, registryOf, root } from '../nest/support.js';
import { deferred } from '../support/calls.js';
import { freePort } from '../support/redis-server.js';
import { until } from '../support/until.js';

const protoPath = fileURLToPath(new URL('callers.proto', import.meta.url));
const { Reports } = loadPackageDefinition(loadSync(protoPath)).shop;
const tripsAtOnce = { trip: { consecutiveFailures: 1 }, openFor: '1h' };
const METHODS = ['unary', 'download', 'upload', 'talk', 'raw'];

/** Each handler waits for a protected call that ends with `finish`, unless the work is in the background. */
async function start(options, isBackground = false) {
  const [signals, errors, finish] = [[], [], deferred()];
  const work = async () => {
    const result = registry.get('database').execute(({ signal }) => (signals.push(signal), finish.promise));
    return { text: isBackground ? 'accepted' : await result };
  };

  @Controller()
  @UseInterceptors(CircuitBreakerInterceptor('api', options))
  class Handlers {
    @GrpcMethod('Reports')
    unary() {
      return work();
    }

    @GrpcMethod('Reports')
    download() {
      return concat(of({ text: 'first' }), defer(work));
    }

    @GrpcStreamMethod('Reports')
    upload() {
      return concat(of({ text: 'draft' }), defer(work));
    }

    @GrpcStreamMethod('Reports')
    talk() {
      return defer(work);
    }

    @GrpcStreamCall('Reports')
    async raw(call) {
      call.write({ text: 'first' });
      call.write(await work());
      call.end();
    }
  }
  const url = `127.0.0.1:${await freePort()}`;
  const imports = [root({ breakers: { api: tripsAtOnce, database: tripsAtOnce } })];
  const module = await compile({ imports, controllers: [Handlers] });
  const registry = registryOf(module);
  const logger = { log() {}, warn() {}, error: (error) => errors.push(error) };
  const transport = { transport: Transport.GRPC, options: { url, package: 'shop', protoPath }, logger };
  await closedAfterTest(module.createNestMicroservice(transport)).listen();
  const client = closedAfterTest(new Reports(url, credentials.createInsecure()));
  await new Promise((ready) => client.waitForReady(Infinity, ready));

  function call(method, callOptions = {}) {
    const { requestStream, responseStream } = client[method];
    const handle = client[method](...(requestStream ? [] : [{}]), callOptions, ...(responseStream ? [] : [() => {}]));
    const code = new Promise((resolve) => handle.on('error', () => {}).on('status', ({ code }) => resolve(code)));
    handle.resume?.();
    return { handle, code };
  }
  const snapshots = () => ['api', 'database'].map((name) => registry.get(name).snapshot());
  async function expectNoHarm() {
    await until(() => snapshots().every(({ inFlight }) => inFlight === 0));
    expect([errors, snapshots().map(({ totals }) => totals.failures)]).toEqual([[], [0, 0]]);
  }
  return { call, signals, finish, snapshots, expectNoHarm };
}

describe('abortOnDisconnect over gRPC', () => {
  const options = { abortOnDisconnect: true };

  it.each(METHODS)('aborts the calls of %s when its client cancels, and counts no failure', async (method) => {
    const { call, signals, expectNoHarm } = await start(options);
    const { handle } = call(method);
    await until(() => signals.length === 1);
    handle.cancel();
    await until(() => signals[0].aborted);
    expect(signals[0].reason.name).toBe('AbortError');
    await expectNoHarm();
  });

  it("aborts the calls of each kind of method at its client's deadline, and counts no failure", async () => {
    const { call, signals, expectNoHarm } = await start({ ...options, deadline: '1h' });
    const deadline = Date.now() + 1000;
    const codes = await Promise.all(METHODS.map((method) => call(method, { deadline }).code));
    expect([codes, signals.length]).toEqual([METHODS.map(() => status.DEADLINE_EXCEEDED), METHODS.length]);
    await until(() => signals.every((signal) => signal.aborted));
    await expectNoHarm();
  });

  it("starts no retry that would end after the client's deadline", async () => {
    const retry = { delay: '1m', jitter: false };
    const { call, finish } = await start({ ...options, retry, idempotent: true });
    finish.promise.catch(() => {});
    finish.reject(new Error('down'));
    expect(await call('unary', { deadline: Date.now() + 30_000 }).code).toBe(status.UNKNOWN);
  });

  it("keeps the app's own deadline if that is shorter, and counts it", async () => {
    const { call, signals, snapshots } = await start({ ...options, deadline: 100 });
    expect(await call('unary', { deadline: Date.now() + 60_000 }).code).toBe(status.DEADLINE_EXCEEDED);
    expect([signals[0].reason.timeoutMs, snapshots()[0].totals.opens]).toEqual([100, 1]);
  });

  it('leaves background work alone after an answer, although grpc-js then reports a cancellation', async () => {
    const { call, signals, finish, expectNoHarm } = await start(options, true);
    for (const method of METHODS) expect(await call(method).code).toBe(status.OK);
    finish.resolve('done');
    await expectNoHarm();
    expect(signals.map((signal) => signal.aborted)).toEqual(METHODS.map(() => false));
  });

  it('is off by default', async () => {
    const { call, signals, snapshots } = await start({ deadline: '1h' });
    const { handle } = call('download', { deadline: Date.now() + 60_000 });
    await until(() => signals.length === 1);
    handle.cancel();
    await until(() => snapshots()[0].inFlight === 0);
    expect(signals[0].aborted).toBe(false);
  });
});

it("the interceptor's deadline leaves a stream alone that its handler has begun to write", async () => {
  const { call, finish } = await start({ deadline: 200 });
  const { handle, code } = call('raw');
  await once(handle, 'data');
  await sleep(220);
  finish.resolve('last');
  expect(await code).toBe(status.OK);
});
