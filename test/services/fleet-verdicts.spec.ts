import { describe, expect, it } from '@jest/globals';
import { eventually } from '../support/fleet/eventually.js';
import { askAll, type Pod } from '../support/fleet/pod.js';
import { boot, QUICK, reach, statesOf, usePods, useRedis } from './fleet.js';

const redis = useRedis();
const pods = usePods(5);

async function reachedBy(some: Pod[]) {
  return (await askAll(some, 'history')).map(({ reached }) => reached.length);
}

describe('quorum', () => {
  it('opens the fleet once most callers have tripped, with one deadline though clocks are 60 s apart', async () => {
    const setup = await boot(pods, { port: redis.port });
    await askAll(pods, 'play', 'S');
    await askAll(pods.slice(0, 2), 'play', 'FFF');
    await redis.exchanges(setup.prefix);
    expect(await statesOf(pods)).toEqual(['open', 'open', 'closed', 'closed', 'closed']);
    await eventually(async () =>
      expect((await pods[0].ask('snapshot')).fleet).toEqual({
        connected: true,
        state: 'closed',
        instances: 5,
        open: 2,
        undelivered: 0,
      }),
    );

    await pods[2].ask('play', 'FFF');
    await reach(pods, 'open');
    expect(await pods[4].ask('snapshot')).toMatchObject({
      lastTrip: { rule: 'fleet', value: 3, threshold: 3 },
      fleet: { state: 'open' },
    });
    expect((await pods[0].ask('snapshot')).lastTrip?.rule).toBe('consecutiveFailures');

    await pods[1].ask('boot', setup);
    await reach([pods[1]], 'open');
    const askedAt = performance.now();
    const waits = (await askAll(pods, 'snapshot')).map(({ retryAfterMs }) => retryAfterMs);
    expect(Math.min(...waits)).toBeGreaterThan(570_000);
    expect(Math.max(...waits) - Math.min(...waits)).toBeLessThan(performance.now() - askedAt + 500);
    expect(await askAll(pods, 'play', 'S')).toEqual([0, 0, 0, 0, 0]);
  });

  it('counts only instances that call, and never lets one speak for the fleet', async () => {
    const { prefix } = await boot(pods, { port: redis.port });
    await pods[0].ask('play', 'FFF');
    await redis.exchanges(prefix);
    expect(await statesOf(pods)).toEqual(['open', 'closed', 'closed', 'closed', 'closed']);
    await pods[1].ask('play', 'FFF');
    await reach(pods, 'open');
  });

  it.each([
    [1, 1],
    ['80%', 4],
  ])('takes a stated quorum of %s to mean %i of 5', async (quorum, needed) => {
    await boot(pods, { port: redis.port, quorum });
    await askAll(pods, 'play', 'S');
    await askAll(pods.slice(0, needed), 'play', 'FFF');
    await reach(pods, 'open');
    expect((await pods[4].ask('snapshot')).lastTrip).toMatchObject({ rule: 'fleet', threshold: needed });
  });

  it('lets an instance that tripped alone probe and recover alone', async () => {
    await boot(pods, { port: redis.port, breaker: { ...QUICK, openFor: 100, recovery: 'immediate' } });
    await askAll(pods, 'play', 'S');
    await pods[0].ask('play', 'FFF');
    await reach([pods[0]], 'half-open');
    expect(await pods[0].ask('play', 'S')).toBe(1);
    expect(await statesOf(pods)).toEqual(Array(5).fill('closed'));
  });

  it('opens a key for the fleet by the quorum of those that call that key', async () => {
    const { prefix } = await boot(pods, { port: redis.port });
    await askAll(pods, 'play', 'S', 'everywhere');
    await askAll(pods.slice(0, 2), 'play', 'FFF', 'everywhere');
    await askAll(pods.slice(0, 2), 'play', 'FFF', 'on two');
    await reach(pods, 'open', 'on two');
    await redis.exchanges(prefix, 1);
    expect(await statesOf(pods.slice(2), 'everywhere')).toEqual(['closed', 'closed', 'closed']);
    expect(await askAll(pods, 'play', 'S')).toEqual([1, 1, 1, 1, 1]);
  });

  it('takes one target out of every pool, and brings it back', async () => {
    await boot(pods, { port: redis.port, breaker: { ...QUICK, openFor: 300, targets: ['a', 'b'] } });
    await askAll(pods, 'setHealth', 'up', 'b');
    await askAll(pods.slice(0, 2), 'drive', 5);
    await eventually(async () => expect((await pods[4].ask('snapshot', 'b')).lastTrip?.rule).toBe('fleet'));
    expect(await statesOf(pods, 'a')).toEqual(Array(5).fill('closed'));
    await askAll(pods, 'setHealth', 'up');
    await askAll(pods, 'drive', 5);
    await reach(pods, 'closed', 'b');
  });

  it('finds an outage that no quiet instance would see alone', async () => {
    await boot(pods, { port: redis.port, breaker: { openFor: '10m' } });
    await askAll(pods, 'play', 'SFFFF');
    await reach(pods, 'open');
    for (const { lastTrip } of await askAll(pods, 'snapshot')) expect(lastTrip?.rule).toBe('fleet');
  });
});

describe('probes', () => {
  async function openFleet(breaker: object) {
    const setup = await boot(pods, { port: redis.port, breaker: { ...QUICK, ...breaker } });
    await askAll(pods, 'play', 'FFF');
    await eventually(async () => {
      for (const { fleet } of await askAll(pods, 'snapshot')) expect(fleet?.state).not.toBe('closed');
    });
    return setup;
  }

  it('go to an instance with traffic, and then every instance recovers gradually', async () => {
    await openFleet({ openFor: 200, recovery: { steps: ['10%'], stepFor: '10m' } });
    await pods[3].ask('drive', 5);
    await reach(pods, 'recovering');
  });

  it('need no call to be refused first while only one instance has traffic, however little', async () => {
    const { prefix } = await boot(pods, { port: redis.port, quorum: 1, breaker: { ...QUICK, openFor: 200 } });
    await pods[0].ask('play', 'FFF');
    await redis.exchanges(prefix, 5);
    expect(await pods[0].ask('play', 'S')).toBe(1);
    await eventually(async () => expect((await pods[4].ask('snapshot')).fleet?.state).toBe('closed'));
  });

  it('are not left to a sick instance', async () => {
    await openFleet({ openFor: 200, recovery: 'immediate' });
    await pods[0].ask('setHealth', 'down');
    await pods[0].ask('drive', 1);
    await eventually(async () => expect((await reachedBy([pods[0]]))[0]).toBeGreaterThan(1));
    await pods[1].ask('drive', 100);
    await reach(pods.slice(1), 'closed');
  });

  it('close a fleet that opened on silence, once the dependency answers again', async () => {
    await boot(pods, { port: redis.port, breaker: {} });
    const callers = pods.slice(0, 3);
    await askAll(callers, 'drive', 10);
    await eventually(async () => expect(Math.min(...(await reachedBy(callers)))).toBeGreaterThan(200));
    await askAll(callers, 'setHealth', 'hanging');
    await eventually(async () => expect((await pods[4].ask('snapshot')).lastTrip?.rule).toBe('fleet'));
    expect((await askAll(callers, 'snapshot')).map(({ lastTrip }) => lastTrip?.rule)).toContain('silence');
    await askAll(pods, 'setHealth', 'up');
    await askAll(pods, 'drive', 10);
    await reach(pods, 'closed');
  }, 60_000);

  // Last, because it leaves a process dead.
  it('hold for the whole fleet, and pass to another instance when the prober is killed', async () => {
    const { prefix } = await openFleet({ openFor: 200, probes: 2, timeout: false, recovery: 'immediate' });
    await askAll(pods, 'setHealth', 'hanging');
    await askAll(pods, 'drive', 5);
    await eventually(async () => expect(await reachedBy(pods)).toContain(2));
    await redis.exchanges(prefix);
    const reached = await reachedBy(pods);
    expect(reached.toSorted()).toEqual([0, 0, 0, 0, 2]);

    const prober = pods[reached.indexOf(2)];
    const others = pods.filter((pod) => pod !== prober);
    await askAll(others, 'setHealth', 'up');
    await prober.kill();
    await reach(others, 'closed');
  });
});
