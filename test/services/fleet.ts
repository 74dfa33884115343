// Shared by the specs of the Redis fleet.
import { afterAll, afterEach, beforeAll, expect, jest } from '@jest/globals';
import { Redis, type Cluster } from 'ioredis';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { App, type Setup } from '../support/fleet/app.js';
import { eventually } from '../support/fleet/eventually.js';
import { askAll, Pod } from '../support/fleet/pod.js';
import { startRedis, type RedisServer } from '../support/redis-server.js';

export const QUICK = { trip: { consecutiveFailures: 3 }, openFor: '10m' };

let fleets = 0;

/** A Redis for the spec file. */
export function useRedis() {
  const redis = {
    server: undefined as unknown as RedisServer,
    admin: undefined as unknown as Redis,
    get port() {
      return redis.server.port;
    },
    async restart() {
      redis.server = await startRedis({ port: redis.port });
    },
    /** Waits until every instance has had `count` more exchanges, for checks that something did not happen. */
    async exchanges(prefix: string, count = 2) {
      const read = () => redis.admin.hgetall(`${prefix}:v1:{fleet}:instances`);
      for (; count > 0; count--) {
        const before = Object.entries(await read());
        expect(before).not.toEqual([]);
        await eventually(async () => {
          const after = await read();
          for (const [instance, seen] of before) expect(after[instance]).not.toBe(seen);
        });
      }
    },
  };
  beforeAll(async () => {
    redis.server = await startRedis();
    redis.admin = new Redis({ host: '127.0.0.1', port: redis.port, retryStrategy: () => 50 }).on('error', () => {});
  });
  afterAll(async () => {
    redis.admin.disconnect();
    await redis.server.stop();
  });
  return redis;
}

/** Moves the clock of this process's instances, and not that of Redis, until mocks are restored. */
export function skip(ms: number) {
  const now = performance.now.bind(performance);
  jest.spyOn(performance, 'now').mockImplementation(() => now() + ms);
}

/** Runs an app that connects and never closes, in a process of its own. Rejects unless that process ends by itself. */
export function runWithoutClosing(setup: Setup) {
  const args = ['--import', 'tsx', 'test/support/fleet/lingering.ts', JSON.stringify(setup)];
  return promisify(execFile)(process.execPath, args, { timeout: 55_000 });
}

/** Processes for the spec file. The first one's clock is 60 s ahead, and the second one's 60 s behind. */
export function usePods(count: number): Pod[] {
  const pods: Pod[] = [];
  beforeAll(async () => {
    pods.push(...(await Promise.all(Array.from({ length: count }, (_, i) => Pod.start([60_000, -60_000][i])))));
  }, 120_000);
  afterAll(() => Promise.all(pods.map((pod) => pod.kill())));
  return pods;
}

/** Starts a new fleet on these processes, and returns what a latecomer needs to join it. */
export async function boot(pods: Pod[], setup: Setup) {
  const full = { prefix: `fleet${++fleets}`, breaker: QUICK, ...setup };
  await askAll(pods, 'boot', full);
  await connected(pods, true);
  return full;
}

export function connected(pods: Pod[], wanted: boolean) {
  return eventually(async () => {
    for (const { fleet } of await askAll(pods, 'snapshot')) expect(fleet?.connected).toBe(wanted);
  });
}

export async function statesOf(pods: Pod[], key?: string) {
  return (await askAll(pods, 'snapshot', key)).map(({ state }) => state);
}

export function reach(pods: Pod[], state: string, key?: string) {
  return eventually(async () => expect(await statesOf(pods, key)).toEqual(pods.map(() => state)));
}

/** Starts instances in this process, where a test needs their clients, and closes them after each test. */
export function useApps() {
  const apps: App[] = [];
  afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));
  return async (setup: Setup, client?: Redis | Cluster) => {
    const app = new App({ breaker: QUICK, ...setup }, client);
    apps.push(app);
    await eventually(() => expect(app.snapshot().fleet?.connected).toBe(true));
    return app;
  };
}
