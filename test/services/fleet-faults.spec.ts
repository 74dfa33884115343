import { describe, expect, it } from '@jest/globals';
import { eventually } from '../support/fleet/eventually.js';
import { askAll } from '../support/fleet/pod.js';
import { boot, connected, QUICK, reach, statesOf, usePods, useRedis } from './fleet.js';

const redis = useRedis();
const pods = usePods(3);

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
    await pods[0].ask('control', 'forceOpen', 'tenant');
    await pods[1].ask('control', 'forceClosed');
    await reach(pods, 'forced-closed');
    await askAll(pods, 'close');
    await askAll(pods, 'boot', setup);
    await reach(pods, 'forced-closed');
    expect((await pods[2].ask('snapshot')).fleet?.state).toBe('forced-closed');

    // The clocks of these two are 60 s ahead and 60 s behind.
    await pods[0].ask('control', 'forceOpen');
    await reach(pods, 'forced-open');
    await pods[1].ask('control', 'reset');
    await reach(pods, 'closed');
    expect(await statesOf(pods, 'tenant')).toEqual(['closed', 'closed', 'closed']);
  });

  it('end a fleet-wide open on reset', async () => {
    const { prefix } = await boot(pods, { port: redis.port });
    await askAll(pods.slice(0, 2), 'play', 'FFF');
    await reach(pods, 'open');
    await pods[2].ask('control', 'reset');
    await reach(pods, 'closed');
    await redis.exchanges(prefix, 1);
    expect(await statesOf(pods)).toEqual(['closed', 'closed', 'closed']);
  });

  it('are not brought back by an instance that missed the reset, even when it is first into an empty Redis', async () => {
    const { prefix } = await boot(pods, { port: redis.port });
    const [stale, ...others] = pods;
    await stale.ask('control', 'forceOpen');
    await reach(pods, 'forced-open');
    stale.process.kill('SIGSTOP');
    await others[0].ask('control', 'reset');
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
    await pods[0].ask('control', 'forceOpen', 'tenant');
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
    await pods[0].ask('control', 'forceOpen', 'tenant');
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
    await pods[0].ask('control', 'forceOpen', 'before');
    await reach(pods, 'forced-open', 'before');
    await redis.server.stop();
    await connected(pods, false);
    await pods[0].ask('control', 'forceOpen', 'contested');
    await pods[1].ask('control', 'forceClosed', 'during');
    await redis.restart();
    await pods[1].ask('control', 'forceClosed', 'contested');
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
