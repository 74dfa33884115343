import { expect, it } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../support/fleet/eventually.js';
import { QUICK, useApps, useRedis } from './fleet.js';

const redis = useRedis();
const start = useApps();

const RATE = { trip: { failureRate: '50%' }, minimumCalls: 9, window: '1m' };
const STREAK = { trip: { consecutiveFailures: 6 } };

/** Options, the calls of each instance, and the states that they end in. */
const CASES = {
  'a rate, with too few calls on each': [RATE, ['SFF', 'SFF', 'SFF'], 'open open open'],
  'a rate, below minimumCalls': [RATE, ['FFF', 'FFF', 'FF'], 'closed closed closed'],
  'a rate that a healthy instance outweighs': [RATE, ['FFF', 'FFF', 'S'.repeat(30)], 'closed closed closed'],
  'a rate that one sick instance makes up': [RATE, ['F'.repeat(8), 'S', 'S'], 'closed closed closed'],
  'a rate, below minimumCallsPerSecond': [{ ...RATE, minimumCallsPerSecond: 5 }, ['FFFFF', 'FFFFF'], 'closed closed'],
  'a rate that has not lasted': [{ ...RATE, sustainFor: '50s' }, ['FFFFF', 'FFFFF'], 'closed closed'],
  'a streak, reached': [STREAK, ['SFF', 'SFF', 'SFF'], 'open open open'],
  'a streak, one short': [STREAK, ['FF', 'FF', 'F'], 'closed closed closed'],
  'a streak that only a tripped instance would complete': [STREAK, ['FFFFFF', 'F'], 'open closed'],
  'a count': [{ trip: { failureCount: 4 }, window: '1m' }, ['FSFS', 'FSFS'], 'open open'],
  'a count that no one window would hold': [
    { trip: { failureCount: 4 }, window: { calls: 4 } },
    ['FSFS', 'FSFS'],
    'closed closed',
  ],
  'trip: false': [{ trip: false }, ['F'.repeat(40), 'F'.repeat(40)], 'closed closed'],
  'a steady 30% of errors on defaults': [{}, Array(4).fill('SSFSSFSSSF'.repeat(5)), 'closed closed closed closed'],
};

// Side by side, because each must wait through several exchanges.
it.each([undefined, 'key'])('pooled counts keep to the rules that are stated (key: %s)', async (key) => {
  const outcomes = await Promise.all(
    Object.entries(CASES).map(async ([title, [breaker, scripts, expected]], index) => {
      const prefix = `pool${index}${key}`;
      const setup = { port: redis.port, prefix, breaker: { ...breaker, openFor: '10m' } };
      const apps = await Promise.all(scripts.map(() => start(setup)));
      await Promise.all(apps.map((app, i) => app.play(scripts[i], key)));
      const states = () => apps.map((app) => app.snapshot(key).state).join(' ');
      if (expected.includes('closed')) await redis.exchanges(prefix, 8);
      else await eventually(() => expect(states()).toBe(expected)).catch(() => {});
      return [title, states()];
    }),
  );
  expect(outcomes).toEqual(Object.entries(CASES).map(([title, [, , expected]]) => [title, expected]));
});

it.each([undefined, 'key'])(
  'pools unrecognised errors only while no call succeeds (key: %s)',
  async (key) => {
    const prefix = `unrecognised-${key}`;
    const apps = await Promise.all(
      [0, 1, 2].map(() => start({ port: redis.port, prefix, breaker: { openFor: '10m' } })),
    );
    const [healthy, ...others] = apps;
    const playErrors = () => Promise.all(others.map((app) => app.play('U'.repeat(10), key)));
    healthy.drive(20, key);
    await redis.exchanges(prefix);
    await playErrors();
    await redis.exchanges(prefix, 8);
    expect(apps.flatMap((app) => app.history().changes)).toEqual([]);

    healthy.drive(0);
    await Promise.all(others.map((app) => app.play('S', key)));
    await redis.exchanges(prefix);
    await playErrors();
    await eventually(() => expect(healthy.snapshot(key).lastTrip?.rule).toBe('fleet'));
  },
  60_000,
);

it('pools slow calls, also on a key that never fails', async () => {
  const breaker = { trip: { slowCallRate: '50%', slowCallDuration: 1 }, minimumCalls: 4, window: '1m', openFor: '10m' };
  const apps = await Promise.all([0, 1].map(() => start({ port: redis.port, prefix: 'slow', breaker })));
  for (const app of [...apps, ...apps]) await app.registry.get('api').execute(() => sleep(5), { key: 'k' });
  await eventually(() => expect(apps.map((app) => app.snapshot('k').state)).toEqual(['open', 'open']));
});

it('lets observeOnly instances follow the fleet, refuse nothing, and open no circuit that refuses', async () => {
  const setup = { port: redis.port, prefix: 'observing' };
  const observers = await Promise.all(
    [0, 1, 2].map(() => start({ ...setup, breaker: { ...QUICK, observeOnly: true } })),
  );
  const enforcers = await Promise.all([0, 1].map(() => start(setup)));
  const untripping = await start({ ...setup, breaker: { trip: false } });
  for (const app of observers.slice(0, 2)) await app.play('FFF');
  await eventually(() => expect(observers[2].snapshot().state).toBe('open'));
  await redis.exchanges(setup.prefix, 1);
  expect(enforcers.map((app) => app.snapshot().state)).toEqual(['closed', 'closed']);
  expect(await observers[2].play('SS')).toBe(2);

  for (const app of enforcers) await app.play('FFF', 'k');
  await eventually(() => expect(observers[0].snapshot('k').state).toBe('open'));
  await redis.exchanges(setup.prefix, 1);
  expect(untripping.snapshot('k').state).toBe('closed');
});

it.each([undefined, 'key'])(
  'a majority that tripped on unrecognised errors opens the rest only once their calls fail too (key: %s)',
  async (key) => {
    const prefix = `majority-${key}`;
    const [last, ...majority] = await Promise.all(
      [0, 1, 2].map(() => start({ port: redis.port, prefix, breaker: { openFor: '10m' } })),
    );
    last.drive(20, key);
    await redis.exchanges(prefix);
    await Promise.all(majority.map((app) => app.play('U'.repeat(30), key)));
    await eventually(() => expect(last.snapshot(key).fleet?.open).toBe(2));
    await redis.exchanges(prefix, 4);
    expect(last.history().changes).toEqual([]);

    last.drive(0);
    await redis.exchanges(prefix);
    await last.play('U', key);
    await eventually(() => expect(last.snapshot(key).lastTrip?.rule).toBe('fleet'));
  },
  60_000,
);
