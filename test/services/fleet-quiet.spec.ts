import { afterEach, expect, it, jest } from '@jest/globals';
import { eventually } from '../support/fleet/eventually.js';
import { QUICK, skip, useApps, useRedis } from './fleet.js';

const redis = useRedis();
const start = useApps();

afterEach(() => void jest.restoreAllMocks());

function startMany(count: number, setup: object) {
  return Promise.all(Array.from({ length: count }, () => start({ port: redis.port, ...setup })));
}

it.each([1, 3])('lets any instance probe after a minute without calls (%i instances)', async (count) => {
  const prefix = `idle${count}`;
  const apps = await startMany(count, { prefix, quorum: count, breaker: { ...QUICK, openFor: 1 } });
  for (const app of apps) await app.play('FFF');
  await eventually(() => expect(apps.map((app) => app.snapshot().fleet?.state)).not.toContain('closed'));
  await redis.exchanges(prefix);
  skip(61_000);
  await redis.exchanges(prefix, 3);
  const reached = await Promise.all(apps.map((app) => app.play('S')));
  expect(reached).toEqual(apps.map(() => 1));
  await eventually(() => expect(apps.map((app) => app.snapshot().fleet?.state)).not.toContain('half-open'));
});

it('lets any instance probe when pooled counts open a fleet whose calls have stopped', async () => {
  const breaker = { trip: { failureCount: 4 }, window: '1m', sustainFor: '2s', openFor: 1 };
  const apps = await startMany(2, { prefix: 'pooled', breaker });
  for (const app of apps) await app.play('FF');
  await eventually(() => expect(apps.map((app) => app.snapshot().state)).toEqual(['half-open', 'half-open']));
  await redis.exchanges('pooled', 4);
  const reached = await Promise.all(apps.map((app) => app.play('S')));
  expect(reached).toEqual([1, 1]);
});

it('does not let an idle holder of the lease refuse the calls of others, nor them take its turn', async () => {
  const breaker = { ...QUICK, openFor: 500, recovery: 'immediate' };
  const [holder, faulty, other] = await startMany(3, { prefix: 'unused', quorum: 1, breaker });
  const readOpen = async () => JSON.parse(await redis.admin.get('unused:v1:{fleet}:circuit:api')).open;
  await holder.play('FFF');
  await eventually(() => expect(other.snapshot().lastTrip?.rule).toBe('fleet'));
  await redis.exchanges('unused', 4);
  const { round, lease } = await readOpen();

  expect(await faulty.play('F')).toBe(1);
  await redis.exchanges('unused', 1);
  expect(lease).toBeDefined();
  expect(await readOpen()).toMatchObject({ round, failedProbes: 0 });

  expect(await other.play('S')).toBe(1);
  await eventually(() => expect([holder, faulty].map((app) => app.snapshot().state)).toEqual(['closed', 'closed']));
});

it('lets others probe when the probes of the holder of the lease hang', async () => {
  const breaker = { trip: QUICK.trip, timeout: false };
  const [holder, other] = await startMany(2, { prefix: 'stuck', quorum: 1, breaker });
  await holder.play('FFF');
  holder.setHealth('hanging');
  holder.drive(20);
  await eventually(async () => expect(await redis.admin.get('stuck:v1:{fleet}:circuit:api')).toContain('isProbing'));
  await redis.exchanges('stuck');
  other.drive(20);
  expect(other.snapshot().state).toBe('half-open');
  await eventually(() => expect(other.snapshot().state).toBe('closed'));
}, 60_000);

it('keeps the view of an instance that makes no calls up to date', async () => {
  const [watcher, first, second] = await startMany(3, { prefix: 'watched', quorum: 3 });
  const shows = (open: number) => eventually(() => expect(watcher.snapshot().fleet?.open).toBe(open));
  await first.play('FFF');
  await shows(1);
  await redis.exchanges('watched');
  await second.play('FFF');
  await shows(2);
  await Promise.all([first.close(), second.close()]);
  await shows(0);
});
