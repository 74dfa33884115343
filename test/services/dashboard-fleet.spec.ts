import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import { redisState } from 'nestjs-firebreak/redis';
import { play } from '../support/calls.js';
import { answer, ask, page, press, region, shows } from '../support/chromium.js';
import { startDashboard } from '../support/dashboard.js';
import { startRedis, type RedisServer } from '../support/redis-server.js';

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

async function startInstance() {
  instances.push(await startDashboard({ sharedState: redisState(client, { prefix: 'shop' }) }));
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
  expect(await ask('Force open')).toContain('the others once it is back in touch');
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
