import { afterEach, expect, it, jest } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { Redis } from 'ioredis';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { redisState } from 'nestjs-firebreak/redis';
import { outcomeOf, play } from '../support/calls.js';
import { eventually } from '../support/fleet/eventually.js';
import { freePort } from '../support/redis-server.js';
import { closedAfterTest, registryOf, root } from '../nest/support.js';
import { QUICK, skip, useApps, useRedis } from './fleet.js';

const redis = useRedis();
const start = useApps();
afterEach(() => void jest.restoreAllMocks());
afterEach(() => void jest.useRealTimers());

/** A Nest app that has reached Redis, and has yet to be initialised. */
async function compile(prefix: string, onModuleInit = async () => {}) {
  const client = new Redis({ host: '127.0.0.1', port: redis.port, lazyConnect: true, connectionName: prefix });
  const imports = [root({ breakers: { api: QUICK }, sharedState: redisState(client, { prefix }) })];
  const providers = [{ provide: 'database', useValue: { onModuleInit } }];
  const app = await Test.createTestingModule({ imports, providers }).compile();
  const breaker = closedAfterTest(registryOf(app)).get('api');
  await eventually(() => expect(breaker.snapshot().fleet?.connected).toBe(true));
  return { app, breaker };
}

const failing = () => Promise.reject(new Error('no database'));
const members = (prefix: string) => redis.admin.hlen(`${prefix}:v1:{fleet}:instances`);
const connections = async (prefix: string) =>
  String(await redis.admin.client('LIST')).split(` name=${prefix} `).length - 1;

it('failed boots are no members of the fleet, and cannot outvote a running instance', async () => {
  const running = await start({ port: redis.port, prefix: 'failed' });
  running.drive(20);
  for (const { app, breaker } of [await compile('failed', failing), await compile('failed', failing)]) {
    await play(breaker, 'FFF');
    expect([breaker.state, (await outcomeOf(app.init())).message]).toEqual(['open', 'no database']);
  }
  await redis.exchanges('failed', 4);
  expect([await members('failed'), running.history().changes]).toEqual([1, []]);
});

it('an app follows overrides while it boots, and becomes a member when it has booted', async () => {
  (await start({ port: redis.port, prefix: 'booting' })).control('forceOpen');
  const { app, breaker } = await compile('booting');
  await eventually(() => expect(breaker.state).toBe('forced-open'));
  expect(await members('booting')).toBe(1);
  await closedAfterTest(app).init();
  await eventually(async () => expect(await members('booting')).toBe(2));
});

it('a boot that has not finished in a minute gives up its connections, and takes them again if it does', async () => {
  const { app } = await compile('slow');
  expect(await connections('slow')).toBe(2);
  skip(60_000);
  await eventually(async () => expect(await connections('slow')).toBe(0));
  await closedAfterTest(app).init();
  await eventually(async () => expect(await members('slow')).toBe(1));
});

/** Creates a Nest app whose Redis is at this port. None of its hooks has run. */
async function create(port: number, prefix: string, providers = []) {
  const sharedState = redisState(new Redis({ host: '127.0.0.1', port, lazyConnect: true }), { prefix });
  const imports = [root({ breakers: { api: QUICK }, sharedState })];
  return closedAfterTest(await Test.createTestingModule({ imports, providers }).compile());
}

async function listen(onConnection: (socket: Socket) => void) {
  const server = createServer((socket) => onConnection(socket.unref().on('error', () => {})));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  closedAfterTest({ close: async () => void server.close() });
  return (server.address() as AddressInfo).port;
}

// A hybrid app's microservices can take messages before `init()`.
it.each([0, 2100])(
  'no call gets past an override once the app is created, though Redis is far away and a provider takes %i ms',
  async (busyMs) => {
    (await start({ port: redis.port, prefix: 'far' })).control('forceOpen');
    await redis.exchanges('far', 1);
    const port = await listen((socket) => {
      const upstream = connect(redis.port, '127.0.0.1').on('error', () => {});
      upstream.on('data', (data) => setTimeout(() => socket.write(data), 50));
      socket.pipe(upstream);
    });
    const useFactory = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, busyMs);
    const busy = { provide: 'busy', inject: [CircuitBreakerRegistry], useFactory };
    const breaker = registryOf(await create(port, 'far', [busy])).get('api');
    await expect(breaker.execute(() => 'passed')).rejects.toThrow('forced-open');
  },
);

it.each([
  ['is down', freePort],
  ['never answers', () => listen((socket) => socket.resume())],
])('an app boots though Redis %s, also under fake timers', async (_how, portOf) => {
  const port = await portOf();
  jest.useFakeTimers();
  const breaker = registryOf(await (await create(port, 'absent')).init()).get('api');
  expect([await breaker.execute(() => 'passed'), breaker.snapshot().fleet?.connected]).toEqual(['passed', false]);
});
