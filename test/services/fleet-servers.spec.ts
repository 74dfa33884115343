// The ways in which Redis is deployed: with an ACL, over TLS, as a cluster, and behind Sentinel.
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Redis } from 'ioredis';
import ioredis5 from 'ioredis5';
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { App, Setup } from '../support/fleet/app.js';
import { eventually } from '../support/fleet/eventually.js';
import { freePort, startRedis } from '../support/redis-server.js';
import { QUICK, runWithoutClosing, useApps } from './fleet.js';

const run = promisify(execFile);
const start = useApps();

const DOCUMENTED_ACL = /^ACL SETUSER [^`]+/m.exec(readFileSync('docs/redis.md', 'utf8'))![0].trim().split(/\s+/);
const ACL_USER = { prefix: 'shop', redisOptions: { username: 'firebreak', password: 'password' } };

const cleanups: (() => unknown)[] = [];
afterAll(() => Promise.all(cleanups.map((cleanup) => cleanup())));

async function startServer(options?: Parameters<typeof startRedis>[0]) {
  const server = await startRedis(options);
  const admin = new Redis(server.port, '127.0.0.1').on('error', () => {});
  cleanups.push(() => admin.disconnect(), server.stop);
  return { ...server, admin };
}

function startMany(count: number, setup: Setup) {
  const breaker = { ...QUICK, openFor: 200, recovery: 'immediate' };
  return Promise.all(Array.from({ length: count }, () => start({ breaker, ...setup })));
}

function reach(apps: App[], state: string, key?: string) {
  return eventually(() => expect(apps.map((app) => app.snapshot(key).state)).toEqual(apps.map(() => state)));
}

/** Takes three instances through a trip, a recovery, an override and a reset. */
async function expectSharing(setup: Setup) {
  const apps = await startMany(3, setup);
  const key = '{odd} key';
  for (const app of apps.slice(0, 2)) await app.play('FFF', key);
  await eventually(() => expect(apps[2].snapshot(key).lastTrip?.rule).toBe('fleet'));
  apps[2].drive(5, key);
  await reach(apps, 'closed', key);
  apps[0].control('forceOpen');
  await reach(apps, 'forced-open');
  apps[1].control('reset');
  await reach(apps, 'closed');
  expect(apps.flatMap((app) => app.history().lines).join()).not.toContain('malformed');
}

it('needs no more than the ACL in the docs', async () => {
  const { port, admin } = await startServer();
  await admin.call(...DOCUMENTED_ACL);
  await admin.acl('SETUSER', 'default', 'off');
  await expectSharing({ port, ...ACL_USER, redisOptions: { ...ACL_USER.redisOptions, db: 2 } });
  expect(await admin.acl('LOG')).toEqual([]);
});

it('works over TLS with a client certificate, and lets the process end', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'firebreak-tls-'));
  cleanups.push(() => rmSync(folder, { recursive: true }));
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1';
  await run('openssl', [...request.split(' '), '-out', cert, '-keyout', key]);
  const port = await freePort();
  await startServer({
    config: `tls-port ${port}\ntls-cert-file "${cert}"\ntls-key-file "${key}"\ntls-ca-cert-file "${cert}"`,
  });
  const tls = { ca: readFileSync(cert, 'utf8'), cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
  await expectSharing({ port, redisOptions: { tls } });
  await expect(runWithoutClosing({ port, redisOptions: { tls } })).resolves.toMatchObject({ stdout: '' });
}, 90_000);

describe('a cluster of three nodes', () => {
  const nodes = [];

  beforeAll(async () => {
    for (let i = 0; i < 3; i++) {
      const bus = await freePort();
      const node = await startServer({ config: `cluster-enabled yes\ncluster-port ${bus}` });
      await node.admin.call(...DOCUMENTED_ACL);
      await node.admin.call('CLUSTER', 'ADDSLOTSRANGE', i * 5462, Math.min(16_383, i * 5462 + 5461));
      for (const other of nodes) await other.admin.call('CLUSTER', 'MEET', '127.0.0.1', node.port, bus);
      nodes.push({ ...node, id: await node.admin.cluster('MYID') });
    }
    await eventually(async () => {
      for (const { admin } of nodes) expect(await admin.cluster('INFO')).toContain('cluster_state:ok');
    });
  });

  it('works with the ACL in the docs', async () => {
    await expectSharing({ port: nodes[0].port, cluster: true, ...ACL_USER });
    for (const { admin } of nodes) expect(await admin.acl('LOG')).toEqual([]);
  });

  it('works with ioredis 5 and 6 side by side', async () => {
    const client = new ioredis5.Cluster([{ host: '127.0.0.1', port: nodes[1].port }], { lazyConnect: true });
    const apps = [await start({}, client), await start({ port: nodes[0].port, cluster: true })];
    apps[0].control('forceOpen');
    await reach(apps, 'forced-open');
    apps[1].control('reset');
    await reach(apps, 'closed');
  });

  // These are the steps of `redis-cli --cluster reshard`, with a pause in which every instance tries an exchange.
  it("can move the fleet's slot while instances run, and loses nothing", async () => {
    const setup = { port: nodes[0].port, cluster: true, ...ACL_USER };
    const apps = await startMany(8, setup);
    apps[0].control('forceOpen', 'before');
    await reach(apps, 'forced-open', 'before');
    const slot = await nodes[0].admin.cluster('KEYSLOT', '{fleet}');
    const source = nodes[Math.floor(slot / 5462)];
    const target = nodes.find((node) => node !== source);

    await target.admin.cluster('SETSLOT', slot, 'IMPORTING', source.id);
    await source.admin.cluster('SETSLOT', slot, 'MIGRATING', target.id);
    for (const [i, app] of apps.entries()) app.control('forceOpen', `during ${i}`);
    for (const key of await source.admin.cluster('GETKEYSINSLOT', slot, 1000)) {
      await source.admin.config('RESETSTAT');
      await eventually(async () => expect(await source.admin.info('errorstats')).toMatch(/ASK|TRYAGAIN/));
      expect(await source.admin.migrate('127.0.0.1', target.port, key, 0, 5000)).toBe('OK');
    }
    for (const { admin } of [target, ...nodes]) await admin.cluster('SETSLOT', slot, 'NODE', target.id);

    apps.push(await start(setup));
    for (const key of ['before', 'during 0', 'during 7']) await reach(apps, 'forced-open', key);
  }, 60_000);
});

describe('Sentinel', () => {
  let master, replica, sentinel, setup;

  beforeAll(async () => {
    master = await startServer({ config: 'repl-diskless-sync-delay 0' });
    replica = await startServer({ config: `replicaof 127.0.0.1 ${master.port}` });
    await eventually(async () => expect(await replica.admin.info('replication')).toContain('master_link_status:up'));
    const config = `sentinel monitor main 127.0.0.1 ${master.port} 1`;
    sentinel = await startServer({ config, args: ['--sentinel'] });
    const sentinels = [{ host: '127.0.0.1', port: sentinel.port }];
    setup = { port: sentinel.port, redisOptions: { name: 'main', sentinels, failoverDetector: true } };
  });

  it("does not keep the process alive, even with the client's failoverDetector on", async () => {
    await expect(runWithoutClosing(setup)).resolves.toMatchObject({ stdout: '' });
  }, 60_000);

  it('is asked next if another sentinel is stalled', async () => {
    const stalled = await startServer();
    stalled.process.kill('SIGSTOP');
    const sentinels = [{ host: '127.0.0.1', port: stalled.port }, ...setup.redisOptions.sentinels];
    const app = await start({ ...setup, redisOptions: { name: 'main', sentinels } });
    expect(app.snapshot().fleet?.connected).toBe(true);
  });

  it('leads the fleet to the new master after a failover', async () => {
    const apps = await startMany(2, setup);
    apps[0].control('forceOpen', 'before');
    await reach(apps, 'forced-open', 'before');
    await eventually(() => sentinel.admin.call('SENTINEL', 'FAILOVER', 'main'));
    await eventually(async () => expect(await replica.admin.info('replication')).toContain('role:master'));
    // The old master is still running, and takes this until Sentinel demotes it.
    apps[1].control('forceOpen', 'during');
    await eventually(async () => expect(await sentinel.admin.info('sentinel')).toContain(`:${replica.port},`));
    apps.push(await start(setup));
    await eventually(async () => expect(await master.admin.info('replication')).toContain('role:slave'));
    for (const key of ['before', 'during']) await reach(apps, 'forced-open', key);
  }, 90_000);
});
