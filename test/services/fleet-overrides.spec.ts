import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import type { App } from '../support/fleet/app.js';
import { eventually } from '../support/fleet/eventually.js';
import { skip, useApps, useRedis } from './fleet.js';

/** More than two instances' readings of Redis's clock can differ by. */
const CLOCK_ERROR_MS = 300;

const redis = useRedis();
const start = useApps();

afterEach(() => void jest.restoreAllMocks());

function reach(app: App, state: string, key?: string) {
  return eventually(() => expect(app.snapshot(key).state).toBe(state));
}

/** Starts an instance with a Redis user of its own, so that it alone can be cut off. */
async function startSeparable(prefix: string, role = 'operator') {
  const username = `${role}-of-${prefix}`;
  await redis.admin.acl('SETUSER', username, 'on', '>secret', '~*', '&*', '+@all');
  const app = await start({ port: redis.port, prefix, redisOptions: { username, password: 'secret' } });
  const isConnected = (wanted: boolean) => eventually(() => expect(app.snapshot().fleet?.connected).toBe(wanted));
  return {
    app,
    async cutOff() {
      await redis.admin.acl('SETUSER', username, 'off');
      await redis.admin.client('KILL', 'USER', username);
      await isConnected(false);
    },
    async reconnect() {
      await redis.admin.acl('SETUSER', username, 'on');
      await isConnected(true);
    },
  };
}

describe('a reset that is delivered late', () => {
  it.each([
    ['a breaker', undefined, undefined],
    ['a key', 'k', 'k'],
    ['a key, by its breaker', 'k', undefined],
  ])('ends the override of %s on an instance that started after the reset', async (title, forcedKey, resetKey) => {
    const prefix = title.replaceAll(/\W+/g, '-');
    const { app: operator, cutOff, reconnect } = await startSeparable(prefix);
    operator.control('forceOpen', forcedKey);
    await redis.exchanges(prefix, 1);
    await cutOff();
    operator.control('reset', resetKey);
    await sleep(CLOCK_ERROR_MS);
    const restarted = await start({ port: redis.port, prefix });
    await reach(restarted, 'forced-open', forcedKey);
    await reconnect();
    await reach(restarted, 'closed', forcedKey);
  });

  it('ends no trip and no override that came after it', async () => {
    const { app: operator, cutOff, reconnect } = await startSeparable('late');
    operator.control('forceOpen', 'earlier');
    await redis.exchanges('late', 1);
    await cutOff();
    operator.control('reset');
    await sleep(CLOCK_ERROR_MS);
    const restarted = await start({ port: redis.port, prefix: 'late' });
    await restarted.play('FFF');
    restarted.control('forceOpen', 'later');
    await reconnect();
    await reach(restarted, 'closed', 'earlier');
    expect([restarted.snapshot().state, restarted.snapshot('later').state]).toEqual(['open', 'forced-open']);
  });

  it('closes the trips from before it on an instance that kept running, and none from after it', async () => {
    const { app: operator, cutOff, reconnect } = await startSeparable('running');
    const other = await start({ port: redis.port, prefix: 'running' });
    await other.play('FFF', 'earlier');
    await cutOff();
    await sleep(CLOCK_ERROR_MS);
    operator.control('reset');
    await sleep(CLOCK_ERROR_MS);
    await other.play('FFF');
    await other.play('FFF', 'later');
    await reconnect();
    await reach(other, 'closed', 'earlier');
    await redis.exchanges('running');
    expect([other.snapshot().state, other.snapshot('later').state]).toEqual(['open', 'open']);
  });

  it.each([undefined, 'k'])('leaves open a fleet that opened after it, and is told so (key: %s)', async (key) => {
    const setup = { port: redis.port, prefix: `newer-${key}` };
    const { app: operator, cutOff, reconnect } = await startSeparable(setup.prefix);
    const [follower, ...voters] = [await start(setup), await start(setup), await start(setup)];
    await cutOff();
    operator.control('reset');
    await sleep(CLOCK_ERROR_MS);
    for (const voter of voters) await voter.play('FFF', key);
    await reach(follower, 'open', key);
    await reconnect();
    await reach(operator, 'open', key);
    await redis.exchanges(setup.prefix);
    for (const app of [follower, ...voters]) {
      expect([app.snapshot(key).state, app.history().changes.map(({ to }) => to)]).toEqual(['open', ['open']]);
    }
  });

  it('closes a fleet that opened after it on trips from before it', async () => {
    const setup = { port: redis.port, prefix: 'older' };
    const [operator, voter] = [await startSeparable('older'), await startSeparable('older', 'voter')];
    const [follower, second] = [await start(setup), await start(setup)];
    await Promise.all([operator.cutOff(), voter.cutOff()]);
    for (const app of [voter.app, second]) await app.play('FFF');
    await sleep(CLOCK_ERROR_MS);
    operator.app.control('reset');
    await sleep(CLOCK_ERROR_MS);
    await voter.reconnect();
    await reach(follower, 'open');
    await operator.reconnect();
    for (const app of [voter.app, second, follower, operator.app]) await reach(app, 'closed');
  });
});

describe('what Redis evicts', () => {
  it.each(['overrides', 'resets'])('is restored and logged (%s)', async (name) => {
    const key = `${name}:v1:{fleet}:${name}`;
    const app = await start({ port: redis.port, prefix: name });
    app.control('reset', 'k');
    app.control('reset');
    app.control('forceOpen');
    await redis.exchanges(name);
    expect(app.history().lines.join()).not.toContain('Redis lost');
    expect(await redis.admin.del(key)).toBe(1);
    await eventually(async () => expect(await redis.admin.exists(key)).toBe(1));
    await reach(await start({ port: redis.port, prefix: name }), 'forced-open');
    expect(app.history().lines.filter((line) => line.includes('evicted'))).toHaveLength(1);
  });

  it('is restored after a full cache with allkeys-lru has evicted it', async () => {
    const setup = { port: redis.port, prefix: 'cache' };
    const key = 'cache:v1:{fleet}:overrides';
    (await start(setup)).control('forceOpen');
    await redis.exchanges('cache');
    // A limit that nothing fits in evicts every key, including those that were used a moment ago.
    await redis.admin.config('SET', 'maxmemory-policy', 'allkeys-lru', 'maxmemory', '1');
    await eventually(async () => expect(await redis.admin.exists(key)).toBe(0));
    await redis.admin.config('SET', 'maxmemory', '0');
    await reach(await start(setup), 'forced-open');
  });
});

it('does not bring back an override whose reset expired while the instance was cut off', async () => {
  const { app: stale, cutOff, reconnect } = await startSeparable('week');
  stale.control('forceOpen', 'ended');
  stale.control('forceOpen', 'kept');
  const operator = await start({ port: redis.port, prefix: 'week' });
  await reach(operator, 'forced-open', 'kept');
  await cutOff();
  operator.control('reset', 'ended');
  await operator.close();
  await eventually(async () => expect(await redis.admin.del('week:v1:{fleet}:resets')).toBe(1));
  skip(8 * 24 * 3600 * 1000);
  await reconnect();
  expect([stale.snapshot('ended').state, stale.snapshot('kept').state]).toEqual(['closed', 'forced-open']);
  expect(await redis.admin.hkeys('week:v1:{fleet}:overrides')).toEqual(['api:key:kept']);
});

it.each([undefined, 'key'])('dates an override from when it was given, not from a restart (key: %s)', async (key) => {
  const setup = { port: redis.port, prefix: `dated-${key}` };
  const operator = await start(setup);
  operator.control('forceOpen', key);
  const { since } = operator.snapshot(key);
  await redis.exchanges(setup.prefix, 3);
  await operator.close();
  const restarted = await start(setup);
  await reach(restarted, 'forced-open', key);
  expect(Math.abs(+new Date(restarted.snapshot(key).since) - +new Date(since))).toBeLessThan(CLOCK_ERROR_MS);
});

it('counts the controls given on an instance until Redis confirms them', async () => {
  const { app, cutOff, reconnect } = await startSeparable('undelivered');
  await cutOff();
  app.control('forceOpen', 'a');
  app.control('forceClosed', 'a');
  app.control('reset', 'b');
  expect(app.snapshot().fleet?.undelivered).toBe(2);
  await reconnect();
  expect(app.snapshot().fleet?.undelivered).toBe(0);
});

it("gives a pool's fleet the state of the pool once every target is drained", async () => {
  const app = await start({ port: redis.port, prefix: 'drained', breaker: { targets: ['a', 'b'] } });
  app.control('forceOpen', 'a');
  expect(app.snapshot().fleet?.state).toBe('closed');
  app.control('forceOpen', 'b');
  expect(app.snapshot().fleet?.state).toBe('forced-open');
});
