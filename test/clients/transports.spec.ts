// Proxies, HTTP/2, brokers and microservices: real clients against servers on loopback.
import { describe, expect, it } from '@jest/globals';
import { Controller } from '@nestjs/common';
import { ClientProxyFactory, MessagePattern, RpcException, Transport } from '@nestjs/microservices';
import { Test } from '@nestjs/testing';
import { connect as connectManaged } from 'amqp-connection-manager';
import { connect as connectAmqp } from 'amqplib';
import { Cluster } from 'ioredis';
import { Kafka, logLevel } from 'kafkajs';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { constants, createServer as createHttp2Server } from 'node:http2';
import { createServer, type AddressInfo, type Server } from 'node:net';
import { firstValueFrom } from 'rxjs';
import { H2CClient, ProxyAgent, request } from 'undici';
import { hintsOf } from '../../libs/circuit-breaker/src/classify/failure-hints.js';
import { recogniseError } from '../../libs/circuit-breaker/src/classify/recognise.js';
import { closedAfterTest } from '../nest/support.js';
import { breakerWith, outcomeOf } from '../support/calls.js';
import { freePort } from '../support/redis-server.js';
import { shareErrorsWithNode } from './node-errors.js';

shareErrorsWithNode();

const host = '127.0.0.1';
const redisOptions = { disconnectTimeout: 0 };

async function portOf(server: Server) {
  server.on('connection', (socket) => {
    socket.on('error', () => {});
    closedAfterTest({ close: () => socket.destroy() });
  });
  await once(closedAfterTest(server).listen(0, host), 'listening');
  return (server.address() as AddressInfo).port;
}

const silentPort = () => portOf(createServer());
const closingPort = () => portOf(createServer((socket) => socket.on('data', () => socket.end())));

/** The kind of the call's error, and what became of its connection. */
async function readingOf(call: PromiseLike<unknown>) {
  const error = await outcomeOf(call);
  return [recogniseError(error), hintsOf(error).connection];
}

describe.each([
  ['fetch', fetch],
  ['undici', request],
])('%s behind a proxy', (_name, get) => {
  it.each([
    [502, ['failure', 'failed']],
    [407, ['unknown-error', undefined]],
  ])('reads its %d as %j', async (status, reading) => {
    const proxy = createHttpServer().on('connect', (_, socket) => socket.end(`HTTP/1.1 ${status} No\r\n\r\n`));
    const dispatcher = closedAfterTest(new ProxyAgent(`http://${host}:${await portOf(proxy)}`));
    expect(await readingOf(get(`https://${host}:${await freePort()}`, { dispatcher }))).toEqual(reading);
  });
});

it.each(['NO_ERROR', 'CANCEL', 'INTERNAL_ERROR'])(
  'an HTTP/2 stream that is closed with %s is a reset',
  async (code) => {
    const server = createHttp2Server().on('stream', (stream) =>
      stream.on('error', () => {}).close(constants[`NGHTTP2_${code}`]),
    );
    const client = closedAfterTest(new H2CClient(`http://${host}:${await portOf(server)}`));
    expect(await readingOf(client.request({ path: '/', method: 'GET' }))).toEqual(['failure', 'reset']);
  },
);

it.each([
  ['is silent', silentPort, 50, expect.arrayContaining(['timeout'])],
  ['closes the connection', closingPort, 20_000, ['failure', 'reset']],
  ['is down', freePort, 20_000, ['failure', 'failed']],
])('kafkajs, when the broker %s', async (_what, port, timeoutMs, reading) => {
  // The first request gets the longer of these times. On a busy machine the connection may be what times out.
  const options = {
    connectionTimeout: timeoutMs,
    requestTimeout: timeoutMs,
    retry: { retries: 0 },
    logLevel: logLevel.NOTHING,
  };
  const admin = new Kafka({ brokers: [`${host}:${await port()}`], ...options }).admin();
  closedAfterTest({ close: () => admin.disconnect() });
  expect(await readingOf(admin.connect())).toEqual(reading);
});

it.each([
  ['is silent', silentPort, 50, ['timeout', 'failed']],
  ['closes the connection', closingPort, 20_000, ['failure', 'failed']],
])('amqplib, when the broker %s', async (_what, port, timeout, reading) => {
  expect(await readingOf(connectAmqp(`amqp://${host}:${await port()}`, { timeout }))).toEqual(reading);
});

it("knows amqp-connection-manager's publishTimeout", async () => {
  const channel = closedAfterTest(connectManaged(`amqp://${host}:${await freePort()}`)).createChannel({
    publishTimeout: 20,
  });
  expect(await readingOf(channel.sendToQueue('mail', Buffer.from('')))).toEqual(['timeout', undefined]);
});

it.each([
  ['a cluster', (nodes) => new Cluster(nodes, { redisOptions, clusterRetryStrategy: null })],
  ['a cluster with no offline queue', (nodes) => new Cluster(nodes, { redisOptions, enableOfflineQueue: false })],
])('ioredis fails when it cannot reach %s', async (_what, create) => {
  const redis = create([{ host, port: await freePort() }]).on('error', () => {});
  closedAfterTest({ close: () => redis.disconnect() });
  expect(await readingOf(redis.get('a'))).toEqual(['failure', 'failed']);
});

it.each([
  ['closed', 'an RpcException with a text', new RpcException('User not found')],
  ['open', 'an internal error', new Error('The database is down.')],
])("a default circuit is %s after a microservice's answers with %s", async (state, _what, error) => {
  @Controller()
  class Users {
    @MessagePattern('find')
    find() {
      throw error;
    }
  }
  const address = { transport: Transport.TCP, options: { host, port: await freePort() } };
  const module = await Test.createTestingModule({ controllers: [Users] }).compile();
  await closedAfterTest(module.createNestMicroservice({ ...address, logger: false })).listen();
  const [client, breaker] = [closedAfterTest(ClientProxyFactory.create(address)), breakerWith({ openFor: '1m' })];
  for (let call = 0; call < 40; call++) await outcomeOf(breaker.execute(() => firstValueFrom(client.send('find', 1))));
  expect(breaker.state).toBe(state);
});
