// Run by `npm run bench:fleet`. README.md in this folder describes the method.
import assert from 'node:assert/strict';
import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Setup } from '../../test/support/fleet/app.js';
import { eventually } from '../../test/support/fleet/eventually.js';
import { askAll, Pod } from '../../test/support/fleet/pod.js';
import { startRedis } from '../../test/support/redis-server.js';
import { median } from '../calls/report.js';

const INSTANCES = 8;
const QUORUM = 5;
const SPREAD_TRIALS = 30;
const OUTAGE_MS = 60_000;
const CALL_EVERY_MS = 20;
const COST_ROUNDS = 7;

const redis = await startRedis();
const pods: Pod[] = [];
let fleets = 0;

async function boot(some: readonly Pod[], isShared: boolean, breaker?: Setup['breaker']): Promise<void> {
  await askAll(some, 'boot', { port: isShared ? redis.port : undefined, prefix: `bench${++fleets}`, breaker });
  await eventually(async () => {
    for (const { fleet } of await askAll(some, 'snapshot')) assert.equal(fleet?.connected ?? false, isShared);
  });
}

/** When each instance first entered the state, once all have. */
function timesOf(state: string): Promise<number[]> {
  return eventually(async () => {
    const histories = await askAll(pods, 'history');
    return histories.map(({ changes }) => changes.find(({ to }) => to === state)?.at ?? assert.fail(`not ${state}`));
  });
}

/** From the trip that completes the quorum until the last instance is open. */
async function spreadMs(): Promise<number> {
  await boot(pods, true, { trip: { consecutiveFailures: 3 }, openFor: '1m' });
  await askAll(pods, 'play', 'S');
  await askAll(pods.slice(0, QUORUM - 1), 'play', 'FFF');
  await sleep(100);
  await pods[QUORUM - 1]!.ask('play', 'FFF');
  const openedAt = await timesOf('open');
  assert.ok(Math.min(...openedAt.slice(QUORUM)) >= openedAt[QUORUM - 1]!, 'The fleet opened before its quorum.');
  return Math.max(...openedAt) - openedAt[QUORUM - 1]!;
}

/** An outage on default options. */
async function outage(isShared: boolean): Promise<{ untilTrip: number; afterTrip: number; backMs: number }> {
  await boot(pods, isShared);
  await askAll(pods, 'drive', CALL_EVERY_MS);
  await sleep(2000);
  const downAt = await askAll(pods, 'setHealth', 'down');
  await sleep(OUTAGE_MS);
  const upAt = await askAll(pods, 'setHealth', 'up');
  const closedAt = await timesOf('closed');
  await askAll(pods, 'drive', 0);
  const openedAt = await timesOf('open');
  const reached = (await askAll(pods, 'history')).map((history) => history.reached);
  const between = (from: number[], to: number[]): number =>
    reached.flatMap((times, i) => times.filter((at) => at >= from[i]! && at < to[i]!)).length;
  return {
    untilTrip: between(downAt, openedAt),
    afterTrip: between(openedAt, upAt),
    backMs: Math.round(Math.max(...closedAt) - Math.max(...upAt)),
  };
}

/** One instance calls flat out. With sharing on, the other seven are in its fleet. */
async function costNs(isShared: boolean): Promise<number> {
  await boot(pods, isShared);
  await pods[0]!.ask('nanosecondsPerCall', 100);
  return pods[0]!.ask('nanosecondsPerCall', 1000);
}

function report(line: string, isMet: boolean): void {
  console.log(`${isMet ? 'met   ' : 'MISSED'} ${line}`);
}

try {
  pods.push(...(await Promise.all(Array.from({ length: INSTANCES }, () => Pod.start()))));
  console.log(`${INSTANCES} instances, Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}`);

  const spreads: number[] = [];
  while (spreads.length < SPREAD_TRIALS) spreads.push(await spreadMs());
  const worstMs = Math.max(...spreads);
  const spread = `median ${median(spreads).toFixed(0)} ms, worst of ${SPREAD_TRIALS} ${worstMs.toFixed(0)} ms`;
  report(`Quorum to whole fleet open: ${spread} (target: under 100 ms)`, worstMs < 100);

  const [off, on]: [number[], number[]] = [[], []];
  await costNs(true);
  for (let round = 0; round < COST_ROUNDS; round++) {
    off.push(await costNs(false));
    on.push(await costNs(true));
  }
  const extra = median(on) / median(off) - 1;
  const cost = `${median(on).toFixed(0)} ns on, ${median(off).toFixed(0)} ns off, ${(100 * extra).toFixed(1)}%`;
  report(`CPU time per call: ${cost} (target: within 10%)`, extra <= 0.1);

  const [shared, alone] = [await outage(true), await outage(false)];
  const ratio = shared.afterTrip / alone.afterTrip;
  const calls = `${shared.afterTrip} shared, ${alone.afterTrip} unshared, ratio ${ratio.toFixed(2)}`;
  report(`Calls to the dead dependency after the trip: ${calls} (target: at most 0.25)`, ratio <= 0.25);
  console.table({ shared, unshared: alone });
} finally {
  await Promise.all(pods.map((pod) => pod.kill()));
  await redis.stop();
}
