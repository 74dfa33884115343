import { afterEach, expect, it, jest } from '@jest/globals';
import { eventually } from '../support/fleet/eventually.js';
import { QUICK, useApps, useRedis } from './fleet.js';

const redis = useRedis();
const start = useApps();

afterEach(() => void jest.restoreAllMocks());

function startMany(count: number, setup: object) {
  return Promise.all(Array.from({ length: count }, () => start({ port: redis.port, ...setup })));
}

/** Moves the clock of this process's instances, and not that of Redis. */
function skip(ms: number) {
  const now = performance.now.bind(performance);
  jest.spyOn(performance, 'now').mockImplementation(() => now() + ms);
}

it.each([1, 3])('has a prober ready after a minute without calls (%i instances)', async (count) => {
  const prefix = `idle${count}`;
  const apps = await startMany(count, { prefix, quorum: count, breaker: { ...QUICK, openFor: 1 } });
  for (const app of apps) await app.play('FFF');
  await eventually(() => expect(apps.map((app) => app.snapshot().fleet?.state)).not.toContain('closed'));
  await redis.exchanges(prefix);
  skip(61_000);
  await redis.exchanges(prefix, 3);
  const reached = await Promise.all(apps.map((app) => app.play('S')));
  expect(reached.filter(Boolean)).toEqual([1]);
  await eventually(() => expect(apps.map((app) => app.snapshot().fleet?.state)).not.toContain('half-open'));
});

it('has a prober ready when pooled counts open a fleet whose calls have stopped', async () => {
  const breaker = { trip: { failureCount: 4 }, window: '1m', sustainFor: '2s', openFor: 1 };
  const apps = await startMany(2, { prefix: 'pooled', breaker });
  for (const app of apps) await app.play('FF');
  await eventually(() => expect(apps.map((app) => app.snapshot().state)).toEqual(['half-open', 'half-open']));
  await redis.exchanges('pooled');
  const reached = await Promise.all(apps.map((app) => app.play('S')));
  expect(reached.filter(Boolean)).toEqual([1]);
});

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
