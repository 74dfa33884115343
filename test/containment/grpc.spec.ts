import { describe, expect, it } from '@jest/globals';
import { credentials, loadPackageDefinition, Metadata, Server, ServerCredentials, status } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { ClientsModule, Transport } from '@nestjs/microservices';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { CallTimeoutError, CircuitOpenError } from 'nestjs-firebreak';
import { firstValueFrom, isObservable, lastValueFrom, toArray } from 'rxjs';
import { boot, closedAfterTest } from '../nest/support.js';
import { breakerWith, outcomeOf } from '../support/calls.js';
import { until } from '../support/until.js';

const protoPath = fileURLToPath(new URL('stock.proto', import.meta.url));
const { Stock } = loadPackageDefinition(loadSync(protoPath)).shop;
const brittle = { trip: { consecutiveFailures: 2 }, openFor: '1m' };

/** The id says how the server answers: `hang`, the name of a status, or else with the id and the `user` metadata. */
async function startServer() {
  const calls = [];
  const server = new Server();
  server.addService(Stock.service, {
    find(call, answer) {
      const { id } = call.request;
      calls.push(call);
      if (id in status) answer({ code: status[id] });
      else if (id !== 'hang') answer(null, { id: [id, ...call.metadata.get('user')].join(' for ') });
    },
    watch(call) {
      calls.push(call);
      for (const id of ['1', '2']) call.write({ id });
      if (call.request.id !== 'hang') call.end();
    },
  });
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', ServerCredentials.createInsecure());
  closedAfterTest({ close: () => server.forceShutdown() });
  return { url: `127.0.0.1:${port}`, calls };
}

async function nestClient(options) {
  const { url, calls } = await startServer();
  const client = { name: 'STOCK', transport: Transport.GRPC, options: { url, package: 'shop', protoPath } };
  const app = await boot({ imports: [ClientsModule.register([client])] });
  const breaker = breakerWith(options);
  const stock = breaker.proxy(app.get('STOCK').getService('Stock'), { methods: ['find', 'watch'] });
  return { breaker, stock, calls, find: (id) => outcomeOf(firstValueFrom(stock.find({ id }))) };
}

async function plainStub(options) {
  const { url, calls } = await startServer();
  const breaker = breakerWith(options);
  const stub = closedAfterTest(new Stock(url, credentials.createInsecure()));
  const stock = breaker.proxy(stub, { methods: ['find'] });
  return { breaker, stub, stock, calls, find: (id) => outcomeOf(promisify(stock.find)({ id })) };
}

describe.each([
  ["Nest's ClientGrpc", nestClient],
  ['a stub of grpc-js', plainStub],
])('a proxy of %s', (_name, connect) => {
  it("passes answers and errors through, opens on the server's faults only, and then sends nothing", async () => {
    const { find, calls } = await connect(brittle);
    expect(await find('a')).toEqual({ id: 'a' });
    for (const id of ['NOT_FOUND', 'NOT_FOUND', 'INTERNAL', 'UNAVAILABLE']) {
      expect(await find(id)).toMatchObject({ code: status[id] });
    }
    expect(await find('a')).toBeInstanceOf(CircuitOpenError);
    expect(calls).toHaveLength(5);
  });

  it('sends the call again for a retry', async () => {
    const { find, calls } = await connect({ retry: { attempts: 3, delay: 1 } });
    expect([(await find('UNAVAILABLE')).code, calls.length]).toEqual([status.UNAVAILABLE, 3]);
  });

  it('cancels the call on the server when it times out', async () => {
    const { find, calls } = await connect({ timeout: '1s' });
    await until(async () => (await find('connected')).id);
    expect(await find('hang')).toBeInstanceOf(CallTimeoutError);
    await until(() => calls.find(({ request }) => request.id === 'hang')?.cancelled);
  });
});

describe("a proxy of Nest's ClientGrpc", () => {
  it('keeps a stream an Observable, which is one call and is cancelled by unsubscribing', async () => {
    const { breaker, stock, calls } = await nestClient({});
    const all = stock.watch({ id: 'a' });
    expect([isObservable(all), await lastValueFrom(all.pipe(toArray()))]).toEqual([true, [{ id: '1' }, { id: '2' }]]);
    await firstValueFrom(stock.watch({ id: 'hang' }));
    await until(() => calls[1].cancelled);
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { successes: 2, failures: 0 } });
  });
});

describe('a proxy of a stub of grpc-js', () => {
  it("passes metadata and options on, and gives the call's status to its handle", async () => {
    const { stock } = await plainStub({});
    const metadata = new Metadata();
    metadata.set('user', 'ann');
    expect(await promisify(stock.find)({ id: 'a' }, metadata, {})).toEqual({ id: 'a for ann' });
    const handle = stock.find({ id: 'hang' }, { deadline: Date.now() + 20 }, () => {});
    expect(await once(handle, 'status')).toMatchObject([{ code: status.DEADLINE_EXCEEDED }]);
  });

  it('is cancelled by its handle, which says nothing about the server', async () => {
    const { breaker, stock, calls } = await plainStub({});
    let error;
    const handle = stock.find({ id: 'hang' }, (given) => (error = given));
    await until(() => calls.length === 1);
    calls[0].sendMetadata(new Metadata());
    await once(handle, 'metadata');
    expect([handle.getPeer(), handle.getAuthContext()]).toEqual([expect.stringContaining('127.0.0.1'), {}]);
    handle.cancel();
    await until(() => calls[0].cancelled);
    expect([error.code, breaker.snapshot().totals.ignored]).toEqual([status.CANCELLED, 1]);
  });

  it('refuses a streaming method, and a call without a callback', async () => {
    const { breaker, stub, stock } = await plainStub({});
    expect(() => breaker.proxy(stub, { methods: ['watch'] })).toThrow(/watch.* is a gRPC stream/);
    expect(() => stock.find({ id: 'a' })).toThrow(/Incorrect arguments/);
  });
});
