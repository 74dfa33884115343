import { describe, expect, it } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { Redis } from 'ioredis';
import ioredis5 from 'ioredis5';
import { CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-firebreak';
import { redisState } from 'nestjs-firebreak/redis';
import { readFileSync } from 'node:fs';
import { eventually } from '../support/fleet/eventually.js';
import { QUICK, runWithoutClosing, useApps, useRedis } from './fleet.js';

const redis = useRedis();
const start = useApps();

function pair(setup: object) {
  return Promise.all([start({ port: redis.port, ...setup }), start({ port: redis.port, ...setup })]);
}

describe.each([
  [5, ioredis5.Redis],
  [6, Redis],
])('a client of ioredis %i', (major, Client) => {
  it('keeps its keyPrefix and database, and is neither connected nor closed for the user', async () => {
    const options = { host: '127.0.0.1', port: redis.port, keyPrefix: `v${major}:`, db: major };
    const lazy = new Client({ ...options, lazyConnect: true });
    const eager = new Client({ ...options, enableOfflineQueue: false, stringNumbers: true });
    try {
      const [a, b] = await Promise.all([start({}, lazy), start({}, eager)]);
      a.control('forceOpen');
      await eventually(() => expect(b.snapshot().state).toBe('forced-open'));
      await Promise.all([a.close(), b.close()]);
      await lazy.connect();
      expect(await eager.hkeys('app:v1:{fleet}:overrides')).toEqual(['api']);
    } finally {
      lazy.disconnect();
      eager.disconnect();
    }
  });
});

describe('closing', () => {
  it('is not needed for the process to end', async () => {
    await expect(runWithoutClosing({ port: redis.port })).resolves.toMatchObject({ stdout: '' });
  }, 60_000);

  it('does not wait for a stalled Redis, and leaves no connection behind', async () => {
    const sharedState = redisState(new Redis(redis.port, '127.0.0.1', { lazyConnect: true }), { prefix: 'app' });
    const imports = [CircuitBreakerModule.forRoot({ breakers: { api: {} }, sharedState, logger: false })];
    const app = await (await Test.createTestingModule({ imports }).compile()).init();
    const breaker = app.get(CircuitBreakerRegistry).get('api');
    await eventually(() => expect(breaker.snapshot().fleet?.connected).toBe(true));
    redis.server.process.kill('SIGSTOP');
    await app.close().finally(() => redis.server.process.kill('SIGCONT'));
    await eventually(async () => expect(await redis.admin.info('clients')).toContain('connected_clients:1\r'));
  });

  it('delivers an override that was given a moment before', async () => {
    const [a, b] = await pair({ prefix: 'closing' });
    a.control('forceOpen');
    await a.close();
    await eventually(() => expect(b.snapshot().state).toBe('forced-open'));
  });
});

describe('what Redis holds', () => {
  it('is versioned, expires unless it is an override, and has no error text or password', async () => {
    const breaker = { ...QUICK, targets: ['https://user:secret@a.test'] };
    const apps = await pair({ prefix: 'format', breaker });
    apps[0].control('reset');
    apps[0].registry.register('a:b').forKey('c').forceOpen();
    await eventually(async () => expect(await redis.admin.exists('format:v1:{fleet}:overrides')).toBe(1));
    await redis.exchanges('format', 1);
    for (const app of apps) await app.play('FFF');
    await eventually(() => expect(apps[0].snapshot().fleet?.state).toBe('open'));

    const names = (await redis.admin.keys('format*')).map((key) => key.replace('format:v1:{fleet}:', '')).sort();
    const circuit = expect.stringMatching(/^circuit:api:target:[0-9a-f]{16}$/);
    expect(names).toEqual(['changes', circuit, 'instances', 'meta', 'overrides', 'resets']);
    for (const name of names)
      expect((await redis.admin.pttl(`format:v1:{fleet}:${name}`)) > 0).toBe(name !== 'overrides');
    expect(await redis.admin.get(`format:v1:{fleet}:${names[1]}`)).not.toContain('secret');
    expect(await redis.admin.hkeys('format:v1:{fleet}:overrides')).toEqual(['a%003ab:key:c']);
  });

  it('keeps apart names and keys that read alike, and gives a later breaker its override', async () => {
    const [a, b] = await pair({ prefix: 'names' });
    const keys = ['c', '\ud800', '%003a', '{x}\n'];
    const breaker = a.registry.register('a:b');
    for (const key of keys) breaker.forKey(key).forceOpen();
    a.control('forceOpen');
    await eventually(() => expect(b.snapshot().state).toBe('forced-open'));
    const [same, alike] = [b.registry.register('a:b'), b.registry.register('a')];
    for (const key of keys) expect(same.forKey(key).state).toBe('forced-open');
    for (const key of ['\ud801', ':']) expect(same.forKey(key).state).toBe('closed');
    for (const key of ['b:c', 'b:key:c']) expect(alike.forKey(key).state).toBe('closed');
  });

  const space = (prefix: string) => `${prefix}:v1:{fleet}:`;
  it.each([
    ['a message', (at) => redis.admin.publish(`${at}bell:0`, '{"open":')],
    ['a record that is not JSON', (at) => redis.admin.set(`${at}circuit:api`, '{')],
    ['a record of another shape', (at) => redis.admin.set(`${at}circuit:api`, '{"members":3,"open":{"deadline":"x"}}')],
    ['an override', (at) => redis.admin.hset(`${at}overrides`, 'api', 'forced-sideways 1')],
    [
      'keys of the wrong type',
      (at) => redis.admin.mset(['meta', 'changes', 'resets'].flatMap((key) => [at + key, 'x'])),
    ],
  ])('is ignored and reported when malformed: %s', async (prefix, spoil) => {
    const apps = await pair({ prefix });
    const errors = [];
    for (const app of apps) app.registry.events$.subscribe((event) => event.type === 'error' && errors.push(event));
    await spoil(space(prefix));
    apps[0].control('forceOpen', 'k');
    for (const app of apps) expect(await app.play('FFF')).toBe(3);
    await eventually(() => {
      for (const app of apps) expect(app.snapshot().fleet).toMatchObject({ connected: true, state: 'open' });
      expect(apps[1].snapshot('k').state).toBe('forced-open');
      expect(errors[0]).toMatchObject({ source: 'sharedState' });
    });
    expect(apps.flatMap((app) => app.history().lines).join()).toContain('malformed');
  });
});

describe('keys in format 1, as release 0.1.0 wrote them', () => {
  const { writtenAt, commands } = JSON.parse(readFileSync('test/support/fleet/keys-v1.json', 'utf8'));

  /** Writes the fixture under a prefix, with every time in it moved up to the present. */
  async function load(prefix: string) {
    const [seconds] = await redis.admin.time();
    const shiftMs = Number(seconds) * 1000 - writtenAt;
    for (const [command, name, ...values] of commands) {
      const shifted = values.map((text) => text.replace(/\d{13}/g, (time) => Number(time) + shiftMs));
      await redis.admin.call(command, `${prefix}:v1:{fleet}:${name}`, ...shifted);
    }
  }

  it('give a new instance every override, reset and open verdict', async () => {
    await load('released');
    const app = await start({ port: redis.port, prefix: 'released' });
    const pool = app.registry.register('pool', { targets: ['https://a.test', 'https://b.test'] });
    const odd = app.registry.register('a:b');
    await eventually(() => expect(app.snapshot()).toMatchObject({ state: 'open', lastTrip: { rule: 'fleet' } }));
    expect(app.snapshot().retryAfterMs).toBeGreaterThan(500_000);
    expect(['acme corp', 'vip', 'was forced'].map((key) => app.snapshot(key).state)).toEqual([
      'forced-open',
      'forced-closed',
      'closed',
    ]);
    expect(['https://a.test', 'https://b.test'].map((url) => pool.forKey(url).state)).toEqual([
      'forced-open',
      'closed',
    ]);
    expect(odd.state).toBe('forced-closed');
    expect(app.history().lines.join()).not.toMatch(/malformed|lost/);
  });

  it('have no field that is not still written, so that both releases can share a fleet', async () => {
    const apps = await pair({ prefix: 'rolling' });
    const healthy = await start({ port: redis.port, prefix: 'rolling' });
    await healthy.play('S');
    await redis.exchanges('rolling');
    for (const app of apps) await app.play('FFF');
    await eventually(() => expect(healthy.snapshot().state).toBe('open'));
    const fieldsOf = (json: string) => [...new Set(json.match(/"(?![0-9a-f]{12}")\w+":/g))];
    const released = commands.find(([, name]) => name === 'circuit:api')[2];
    const written = await redis.admin.get('rolling:v1:{fleet}:circuit:api');
    expect(fieldsOf(written)).toEqual(expect.arrayContaining(fieldsOf(released)));
    expect((await redis.admin.hkeys('rolling:v1:{fleet}:meta')).sort()).toEqual(['era', 'latest', 'ordered']);
  });
});

it('leaves instances to probe alone once a verdict has expired, and does not vote it back', async () => {
  const apps = await pair({ prefix: 'lapse', breaker: { ...QUICK, openFor: 1 } });
  for (const app of apps) await app.play('FFF');
  const fleetStates = () => apps.map((app) => app.snapshot().fleet?.state);
  await eventually(() => expect(fleetStates()).toEqual(['half-open', 'half-open']));
  const age = `local record = cjson.decode(redis.call('GET', KEYS[1]))
    record.open.deadline = record.open.deadline - 121000
    redis.call('SET', KEYS[1], cjson.encode(record))`;
  await redis.admin.eval(age, 1, 'lapse:v1:{fleet}:circuit:api');
  await eventually(() => expect(fleetStates()).toEqual(['closed', 'closed']));
  await redis.exchanges('lapse', 1);
  expect(fleetStates()).toEqual(['closed', 'closed']);
  for (const app of apps) expect(await app.play('S')).toBe(1);
});

it('sends one exchange a second, whatever the calls, idle breakers and healthy keys', async () => {
  const app = await start({ port: redis.port, prefix: 'traffic' });
  for (let i = 0; i < 200; i++) app.registry.register(`idle${i}`);
  await redis.admin.config('RESETSTAT');
  const startedAt = performance.now();
  for (let i = 0; i < 30_000; i++) await app.play('S', `key${i % 10_000}`);
  await redis.exchanges('traffic');
  const exchanges = Number(/cmdstat_evalsha:calls=(\d+)/.exec(await redis.admin.info('commandstats'))![1]);
  expect(exchanges).toBeLessThanOrEqual((performance.now() - startedAt) / 1000 + 2);
  expect(await redis.admin.keys('traffic:*:circuit:*')).toEqual([]);
});
