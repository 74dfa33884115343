import { describe, expect, it } from '@jest/globals';
import { Redis } from 'ioredis';
import ioredis5 from 'ioredis5';
import { eventually } from '../support/fleet/eventually.js';
import { askAll } from '../support/fleet/pod.js';
import { freePort, startRedis } from '../support/redis-server.js';
import { boot, connected, QUICK, reach, statesOf, useApps, usePods, useRedis } from './fleet.js';

const redis = useRedis();
const pods = usePods(3);
const start = useApps();

async function expectOneLossEach() {
  for (const { lines } of await askAll(pods, 'history')) {
    expect(lines.filter((line) => line.includes('Redis'))).toEqual([
      expect.stringContaining('Redis is lost'),
      expect.stringContaining('Redis is back'),
    ]);
  }
}

describe('overrides', () => {
  it('reach every instance, outlive all of them, and end everywhere on reset', async () => {
    const setup = await boot(pods, { port: redis.port });
    await pods[0].ask('order', 'forceOpen', 'tenant');
    await pods[1].ask('order', 'forceClosed');
    await reach(pods, 'forced-closed');
    await askAll(pods, 'close');
    await askAll(pods, 'boot', setup);
    await reach(pods, 'forced-closed');
    expect((await pods[2].ask('snapshot')).fleet?.state).toBe('forced-closed');

    // The clocks of these two are 60 s ahead and 60 s behind.
    await pods[0].ask('order', 'forceOpen');
    await reach(pods, 'forced-open');
    await pods[1].ask('order', 'reset');
    await reach(pods, 'closed');
    expect(await statesOf(pods, 'tenant')).toEqual(['closed', 'closed', 'closed']);
  });

  it('end a fleet-wide open on reset', async () => {
    const { prefix } = await boot(pods, { port: redis.port });
    await askAll(pods.slice(0, 2), 'play', 'FFF');
    await reach(pods, 'open');
    await pods[2].ask('order', 'reset');
    await reach(pods, 'closed');
    await redis.exchanges(prefix, 1);
    expect(await statesOf(pods)).toEqual(['closed', 'closed', 'closed']);
  });

  it('are not brought back by an instance that missed the reset, even when it is first into an empty Redis', async () => {
    const { prefix } = await boot(pods, { port: redis.port });
    const [stale, ...others] = pods;
    await stale.ask('order', 'forceOpen');
    await reach(pods, 'forced-open');
    stale.process.kill('SIGSTOP');
    await others[0].ask('order', 'reset');
    await reach(others, 'closed');
    for (const pod of others) pod.process.kill('SIGSTOP');
    await redis.admin.client('KILL', 'TYPE', 'normal');
    await redis.admin.flushall();
    stale.process.kill('SIGCONT');
    await eventually(async () => expect(await redis.admin.exists(`${prefix}:v1:{fleet}:meta`)).toBe(1));
    for (const pod of others) pod.process.kill('SIGCONT');
    await eventually(async () => expect(await redis.admin.exists(`${prefix}:v1:{fleet}:resets`)).toBe(1));
    await reach(pods, 'closed');
    expect(await redis.admin.exists(`${prefix}:v1:{fleet}:overrides`)).toBe(0);
    for (const { changes } of await askAll(others, 'history'))
      expect(changes.map(({ to }) => to)).toEqual(['forced-open', 'closed']);
  });
});

describe('without Redis', () => {
  it('a flush loses neither an override nor an open', async () => {
    const setup = await boot(pods, { port: redis.port });
    await pods[0].ask('order', 'forceOpen', 'tenant');
    await askAll(pods.slice(0, 2), 'play', 'FFF');
    await reach(pods, 'open');
    await redis.admin.flushall();
    await pods[2].ask('boot', setup);
    await reach(pods, 'open');
    await reach(pods, 'forced-open', 'tenant');
  });

  it('breakers work from boot, and sharing begins when Redis does', async () => {
    await redis.server.stop();
    await askAll(pods, 'boot', { port: redis.port, breaker: QUICK });
    await pods[0].ask('order', 'forceOpen', 'tenant');
    expect(await askAll(pods.slice(0, 2), 'play', 'SFFFS')).toEqual([4, 4]);
    await eventually(async () => {
      for (const { lines } of await askAll(pods, 'history')) expect(lines.join()).toContain('ECONNREFUSED');
    });
    expect(await statesOf(pods)).toEqual(['open', 'open', 'closed']);
    await redis.restart();
    await reach(pods, 'open');
    await reach(pods, 'forced-open', 'tenant');
    await expectOneLossEach();
  });

  it('overrides from before and during a restart all hold, and the later of two wins', async () => {
    await boot(pods, { port: redis.port });
    await pods[0].ask('order', 'forceOpen', 'before');
    await reach(pods, 'forced-open', 'before');
    await redis.server.stop();
    await connected(pods, false);
    await pods[0].ask('order', 'forceOpen', 'contested');
    await pods[1].ask('order', 'forceClosed', 'during');
    await redis.restart();
    await pods[1].ask('order', 'forceClosed', 'contested');
    await reach(pods, 'forced-closed', 'during');
    await reach(pods, 'forced-closed', 'contested');
    await connected(pods, true);
    await eventually(async () => {
      const [key] = await redis.admin.keys('*:overrides');
      expect(await redis.admin.hlen(key)).toBe(3);
    });
    await expectOneLossEach();
  });

  it('an open fleet probes and recovers locally while Redis is stalled', async () => {
    await boot(pods, { port: redis.port, breaker: { ...QUICK, openFor: 300, recovery: 'immediate' } });
    await askAll(pods.slice(0, 2), 'play', 'FFF');
    await eventually(async () => expect((await pods[2].ask('snapshot')).lastTrip?.rule).toBe('fleet'));
    redis.server.process.kill('SIGSTOP');
    try {
      await askAll(pods, 'drive', 10);
      await reach(pods, 'closed');
      await connected(pods, false);
    } finally {
      redis.server.process.kill('SIGCONT');
    }
    await connected(pods, true);
    await eventually(async () => {
      for (const snapshot of await askAll(pods, 'snapshot'))
        expect(snapshot).toMatchObject({ state: 'closed', fleet: { state: 'closed' } });
    });
    await expectOneLossEach();
  });
});

it('works on a cluster of three nodes, with ioredis 5 and 6 side by side', async () => {
  const buses = [await freePort(), await freePort(), await freePort()];
  const nodes = await Promise.all(
    buses.map((bus) => startRedis({ args: ['--cluster-enabled', 'yes', '--cluster-port', String(bus)] })),
  );
  const admins = nodes.map(({ port }) => new Redis(port, '127.0.0.1'));
  try {
    for (const [i, admin] of admins.entries()) {
      await admin.call('CLUSTER', 'ADDSLOTSRANGE', i * 5462, Math.min(16_383, i * 5462 + 5461));
      for (const [j, { port }] of nodes.entries()) await admin.call('CLUSTER', 'MEET', '127.0.0.1', port, buses[j]);
    }
    await eventually(async () => {
      for (const admin of admins) expect(await admin.cluster('INFO')).toContain('cluster_state:ok');
    });
    const { prefix } = await boot(pods, {
      port: nodes[0].port,
      cluster: true,
      breaker: { ...QUICK, openFor: 200, recovery: 'immediate' },
    });
    await askAll(pods.slice(0, 2), 'play', 'FFF', '{odd} key');
    await eventually(async () => expect((await pods[2].ask('snapshot', '{odd} key')).lastTrip?.rule).toBe('fleet'));
    await pods[2].ask('drive', 5, '{odd} key');
    await reach(pods, 'closed', '{odd} key');
    await pods[0].ask('order', 'forceOpen');
    await reach(pods, 'forced-open');

    const older = new ioredis5.Cluster([{ host: '127.0.0.1', port: nodes[1].port }], { lazyConnect: true });
    (await start({ prefix }, older)).order('reset');
    await reach(pods, 'closed');
  } finally {
    for (const admin of admins) admin.disconnect();
    await Promise.all(nodes.map((node) => node.stop()));
  }
});
