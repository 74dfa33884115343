// What a default circuit promises of kinds, bursts and probes also holds in a fleet.
import { expect, it } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import { redisState } from 'nestjs-firebreak/redis';
import { Redis } from 'ioredis';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { dependency } from '../http/support.js';
import { boot, registryOf, root } from '../nest/support.js';
import { outcomeOf } from '../support/calls.js';
import type { App } from '../support/fleet/app.js';
import { eventually } from '../support/fleet/eventually.js';
import { httpError } from '../support/ways.js';
import { useApps, useRedis } from './fleet.js';

const redis = useRedis();
const start = useApps();

const fleetOf = (size: number, prefix: string) =>
  Promise.all(Array.from({ length: size }, () => start({ port: redis.port, prefix, breaker: {} })));

/** A kind of call on one instance. It resolves to its value or its error. */
function kindOn(app: App, name: string, work: () => Promise<unknown>) {
  const call = app.registry.get('api').wrap({ [name]: () => work() }[name]);
  return () => outcomeOf(call());
}

const succeeds = async () => 'ok';
const unavailable = () => Promise.reject(httpError(503));
const failsWith = (code: string) => () => Promise.reject(Object.assign(new Error(code), { code }));
const fleetStates = (apps: App[]) => new Set(apps.map((app) => app.snapshot().fleet.state));

async function repeat(times: number, call: () => Promise<unknown>) {
  for (let made = 0; made < times; made++) await call();
}

it('one kind that fails on every instance does not open the fleet, unless it cannot connect or another fails too', async () => {
  // The failures of the one kind on each instance, what the other does meanwhile, and the fleet's state.
  const cases = {
    'busy traffic': [100, unavailable, succeeds, 'closed'],
    'too few failures for one instance': [8, unavailable, undefined, 'closed'],
    'enough to trip each instance': [30, unavailable, undefined, 'closed'],
    'no connection': [8, failsWith('ECONNREFUSED'), undefined, 'opened'],
    'both kinds fail': [4, unavailable, unavailable, 'opened'],
  };
  const outcomes = await Promise.all(
    Object.entries(cases).map(async ([title, [failures, fault, meanwhile, expected]], index) => {
      const apps = await fleetOf(3, `alone${index}`);
      for (const app of apps) await kindOn(app, 'read', succeeds)();
      await redis.exchanges(`alone${index}`);
      for (const app of apps) {
        const calls = [kindOn(app, 'export', fault), meanwhile && kindOn(app, 'read', meanwhile)];
        await repeat(failures, async () => [await calls[0](), await calls[1]?.()]);
      }
      const state = () => ([...fleetStates(apps)].join() === 'closed' ? 'closed' : 'opened');
      if (expected === 'closed') await redis.exchanges(`alone${index}`, 8);
      else await eventually(() => expect(state()).toBe(expected)).catch(() => {});
      return [title, state()];
    }),
  );
  expect(outcomes).toEqual(Object.entries(cases).map(([title, each]) => [title, each.at(-1)]));
}, 60_000);

it('a burst of resets on every instance opens the fleet only once their probes have failed', async () => {
  const apps = await fleetOf(3, 'burst');
  const burst = () =>
    Promise.all(apps.flatMap((app) => Array.from({ length: 30 }, kindOn(app, 'read', failsWith('ECONNRESET')))));
  await burst();
  await eventually(() => expect(apps.map((app) => app.snapshot().fleet.open)).toEqual([3, 3, 3]));
  await redis.exchanges('burst');
  expect(fleetStates(apps)).toEqual(new Set(['closed']));

  await burst();
  await eventually(() => expect(fleetStates(apps)).not.toContain('closed'));
}, 60_000);

it('six instances with many kinds probe about as often as one, and recover once', async () => {
  const [alone, apps] = [await fleetOf(1, 'one'), await fleetOf(6, 'six')];
  const probes = new Map([alone, apps].map((fleet) => [fleet, 0]));
  let answer = unavailable;
  const timers = [alone, apps].flatMap((fleet) =>
    fleet.map((app) => {
      const work = () => (probes.set(fleet, probes.get(fleet) + 1), answer());
      const kinds = ['a', 'b', 'c', 'd', 'e'].map((name) => kindOn(app, name, work));
      let calls = 0;
      return setInterval(() => kinds[calls++ % kinds.length](), 20);
    }),
  );
  try {
    await eventually(() => expect(fleetStates(apps)).not.toContain('closed'));
    for (const fleet of probes.keys()) probes.set(fleet, 0);
    await sleep(12_000);
    expect(probes.get(apps)).toBeLessThan(2 * probes.get(alone));

    answer = succeeds;
    await eventually(() => expect(apps.map((app) => app.snapshot().state)).toEqual(apps.map(() => 'closed')));
    for (const app of apps) expect(app.history().changes.filter(({ to }) => to === 'recovering')).toHaveLength(1);
  } finally {
    timers.forEach(clearInterval);
  }
}, 60_000);

it("sends Redis no kind's name and nothing of a request's credentials", async () => {
  const server = await dependency((response, { url, headers }) =>
    response.writeHead(url === '/exports' ? 503 : headers.authorization === 'spent' ? 429 : 200).end(),
  );
  const monitor = await redis.admin.monitor();
  const reports = [];
  monitor.on('monitor', (_time, args) => /^eval/i.test(args[0]) && reports.push(JSON.parse(args.at(-1)).reports));
  try {
    const sharedState = redisState(new Redis(redis.port, '127.0.0.1', { lazyConnect: true }), { prefix: 'private' });
    const hosts = { [server.host]: 'api' };
    const app = await boot({ imports: [root({ sharedState }), CircuitBreakerHttpModule.forRoot({ hosts })] });
    await eventually(async () => expect(await redis.admin.hlen('private:v1:{fleet}:instances')).toBe(1));
    const kinds = new Set<string>();
    registryOf(app).runtime.stateChanges$.subscribe(({ kind }) => kinds.add(kind));
    const get = (path: string, authorization: string) =>
      outcomeOf(app.get(CircuitBreakerHttp).fetch(server.url + path, { headers: { authorization } }));
    await repeat(30, async () => [await get('/exports', 'good'), await get('/me', 'spent'), await get('/me', 'good')]);
    await redis.exchanges('private');
    expect(kinds.size).toBe(2);
    // Numbers and flags aside, a report holds only its circuit's id and a stance.
    const texts = new Set(JSON.stringify(reports).match(/(?<=:")[^"]+/g));
    expect(texts).toContain('api');
    expect([...texts].filter((text) => !/^(api(:key:[\w.%]+)?|well|suffers|agrees|open)$/.test(text))).toEqual([]);
  } finally {
    monitor.disconnect();
  }
}, 60_000);
