import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import { redisState } from 'nestjs-firebreak/redis';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { closedAfterTest } from '../nest/support.js';
import { play } from '../support/calls.js';
import { answer, ask, page, press, region, shows } from '../support/chromium.js';
import { startDashboard } from '../support/dashboard.js';
import { freePort, startRedis, type RedisServer } from '../support/redis-server.js';

let redis: RedisServer;
let client: Redis;
let instances: Awaited<ReturnType<typeof startDashboard>>[];

beforeEach(async () => {
  redis = await startRedis();
  client = new Redis(redis.port, '127.0.0.1').on('error', () => {});
  instances = [];
});
afterEach(async () => {
  await Promise.all(instances.map(({ close }) => close()));
  client.disconnect();
  await redis.stop();
});

async function startInstance(redisClient = client) {
  instances.push(await startDashboard({ sharedState: redisState(redisClient, { prefix: 'shop' }) }));
  return instances.at(-1);
}

const headerShows = (text: string) => page.getByRole('banner').getByText(text).waitFor();

test("it shows the fleet's view, and claims a control only for instances that are in touch", async () => {
  const [one, other] = [await startInstance(), await startInstance()];
  await play(one.registry.get('payments'), 'S');
  await page.goto(one.url);
  await shows('Chosen breaker', /^Fleet: closed$/);
  await play(other.registry.get('payments'), 'FF');
  await shows('Breakers', /^Open on 1 of \d calling instance/);
  await shows('Chosen breaker', /^Fleet: open on 1 of .*no quorum$/);
  await press('Force open');
  await shows('Chosen breaker', 'Set by an operator');
  await page.goto(other.url);
  await shows('Chosen breaker', 'Fleet: forced open on the instances that are in touch with Redis');
  expect(await region('Chosen breaker').innerText()).not.toContain('every instance');
});

test('the header says that sharing is lost, and that a control is not delivered', async () => {
  await page.goto((await startInstance()).url);
  await shows('Chosen breaker', 'Fleet: closed');
  await redis.stop();
  await headerShows('out of touch with Redis');
  expect(await ask('Reset')).toContain('ends earlier overrides of keys that this instance cannot see');
  await answer('Cancel');
  expect(await ask('Force open')).toMatch(/this control is lost[^]*the others only once it is back in touch/);
  await answer('Force open');
  await headerShows('has not reached the other instances');

  redis = await startRedis({ port: redis.port });
  await page.getByRole('alert').waitFor({ state: 'detached' });
});

test('an override keeps its time on an instance that starts later', async () => {
  const first = await startInstance();
  await page.goto(first.url);
  await press('Force open');
  await shows('Chosen breaker', /Forced on .*\([3-9] s ago\)/);
  const { since } = first.registry.get('payments').snapshot();
  await first.close();

  await page.goto((await startInstance()).url);
  await shows('Chosen breaker', /Forced on .*\(([3-9]|\d\d) s ago\)/);
  const shown = await region('Incidents').locator('time').getAttribute('datetime');
  expect(Math.abs(Date.parse(shown) - Date.parse(since))).toBeLessThan(1000);
});

/** A proxy that shows the page of one origin, and passes controls to each of the others in turn, and then to that one. */
async function startProxy(shown: string, ...others: string[]) {
  const server = createServer((incoming, response) => {
    const { method, url, headers } = incoming;
    const origin = (method === 'POST' && others.shift()) || shown;
    const outgoing = request(origin + url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(outgoing.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  closedAfterTest({ close: () => server.close().closeAllConnections() });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/breakers`;
}

test('while sharing is lost, a control is carried out only by the instance that the dialog names', async () => {
  const child = fork('test/support/fleet/dashboard-child.ts', [String(redis.port)], { execArgv: ['--import', 'tsx'] });
  closedAfterTest({ close: () => child.kill() });
  const [named, [other]] = await Promise.all([startInstance(), once(child, 'message')]);
  await page.goto(await startProxy(named.origin, other));
  await redis.stop();
  await headerShows('out of touch with Redis');
  await press('Force open');
  await page.getByText(/refused, so nothing changed.*409.*meant for the instance/).waitFor();
  await press('Force open');
  await shows('Chosen breaker', 'Set by an operator');
  expect(await (await fetch(`${other}/breakers/api/breakers`)).json()).toMatchObject({ detail: { state: 'closed' } });
});

test('a control that was promised to the fleet is refused by an instance that is cut off', async () => {
  const shown = await startInstance();
  const cutOff = await startInstance(new Redis(await freePort(), '127.0.0.1', { lazyConnect: true }));
  await page.goto(await startProxy(shown.origin, cutOff.origin));
  await shows('Chosen breaker', 'Fleet: closed');
  await press('Force open');
  await page.getByText(/refused, so nothing changed.*409.*meant for the fleet/).waitFor();
  await press('Force open');
  await shows('Chosen breaker', 'Set by an operator');
  expect(cutOff.registry.get('payments').state).toBe('closed');
});
