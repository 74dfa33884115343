import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { Redis as Redis6 } from 'ioredis';
import { Redis as Redis5 } from 'ioredis5';
import { kindOf } from '../clients/kind-of.js';
import { startRedis, type RedisServer } from '../support/redis-server.js';

describe.each([
  ['ioredis 5', Redis5 as unknown as typeof Redis6],
  ['ioredis 6', Redis6],
])('%s', (_name, Redis) => {
  let server: RedisServer;
  let redis: Redis6;

  beforeEach(async () => {
    server = await startRedis();
    redis = new Redis({ host: '127.0.0.1', port: server.port, maxRetriesPerRequest: 0 }).on('error', () => {});
    await redis.set('text', 'x');
  });

  afterEach(async () => {
    redis.disconnect();
    await server.stop();
  });

  it('takes an error about the data as an answer, and a malformed command as a bug', async () => {
    expect(await kindOf(() => redis.lpush('text', 'a'))).toBe('client-error');
    expect(await kindOf(() => redis.incr('text'))).toBe('client-error');
    expect(await kindOf(() => redis.call('NOTHING'))).toBe('bug');
    expect(await kindOf(() => redis.call('GET'))).toBe('bug');
  });

  it.each(['maxmemory', 'min-replicas-to-write'])('fails when %s stops the server from writing', async (setting) => {
    await redis.config('SET', setting, '1');
    expect(await kindOf(() => redis.set('text', 'y'))).toBe('failure');
  });

  it('knows its own timeout', async () => {
    redis.options.commandTimeout = 20;
    expect(await kindOf(() => redis.blpop('empty', 0))).toBe('timeout');
  });

  it('fails when the server dies, and afterwards', async () => {
    const running = kindOf(() => redis.blpop('empty', 0));
    await server.stop();
    expect(await running).toBe('failure');
    expect(await kindOf(() => redis.get('text'))).toBe('failure');
    redis.options.enableOfflineQueue = false;
    expect(await kindOf(() => redis.get('text'))).toBe('failure');
  });
});
