// Inbound overload on loopback. This process is the client, and each run has a fresh server. See README.md.
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { parseArgs } from 'node:util';
import { inRange } from 'es-toolkit';
import { Client, type Result } from './client.js';
import { FIREBREAK, NO_SHEDDING, PEER_GRID } from './contenders.js';

/** An overload's first seconds are reported apart from the rest. */
const ONSET_SECONDS = 2;
const STALL_MS = 1000;
const WANTED_SHARE = 0.8;

const { values: options } = parseArgs({
  options: {
    part: { type: 'string', multiple: true },
    seconds: { type: 'string', default: '6' },
    'no-peers': { type: 'boolean', default: false },
    'new-connections': { type: 'boolean', default: false },
  },
});
const seconds = Number(options.seconds);

async function withServer<T>(contender: string, use: (client: Client, app: ChildProcess) => Promise<T>): Promise<T> {
  const app = fork(new URL('app.ts', import.meta.url), [contender]);
  try {
    const [url] = (await once(app, 'message', { signal: AbortSignal.timeout(60_000) })) as [string];
    const client = new Client(url, !options['new-connections']);
    return await use(client, app).finally(() => client.close());
  } finally {
    app.kill('SIGKILL');
  }
}

/** A light load first, so that the run does not begin with a cold server. */
function warmUp(client: Client): Promise<unknown> {
  return client.load(20, 1);
}

function check(target: string, measured: string, isMet: boolean): void {
  console.log(`${isMet ? 'met   ' : 'MISSED'}  ${target}: ${measured}`);
  if (!isMet) process.exitCode = 1;
}

const answersOf = (results: Result[]): Result[] => results.filter(({ status }) => status === 200);

function p99Ms(results: Result[]): number {
  const sorted = results.map(({ latencyMs }) => latencyMs).sort((a, b) => a - b);
  return Math.round(sorted[Math.ceil(0.99 * sorted.length) - 1] ?? Infinity);
}

async function overloadWith(contender: string, perSecond: number, highShare = 0): Promise<[Result[], Result[]]> {
  const results = await withServer(contender, async (client) => {
    await warmUp(client);
    return client.load(perSecond, ONSET_SECONDS + seconds, highShare);
  });
  const isOnset = ({ sentAtMs }: Result): boolean => sentAtMs < ONSET_SECONDS * 1000;
  return [results.filter(isOnset), results.filter((result) => !isOnset(result))];
}

async function overload(times: number, capacity: number): Promise<void> {
  const rows = [];
  for (const name of [FIREBREAK, ...(options['no-peers'] ? [] : [NO_SHEDDING, ...Object.keys(PEER_GRID)])]) {
    const [onset, results] = await overloadWith(name, times * capacity);
    // Counted when they come, so that a queue which drains after the run adds nothing.
    const answers = answersOf([...onset, ...results]).filter(({ sentAtMs, latencyMs }) =>
      inRange((sentAtMs + latencyMs) / 1000, ONSET_SECONDS, ONSET_SECONDS + seconds),
    );
    rows.push({
      name,
      shareOfCapacity: Number((answers.length / seconds / capacity).toFixed(3)),
      p99Ms: p99Ms(answersOf(results)),
      onsetP99Ms: p99Ms(answersOf(onset)),
      refused: results.filter(({ status }) => status === 503).length,
      givenUp: results.filter(({ status }) => status === 0).length,
    });
  }
  console.log(`\nAt ${times} times capacity`);
  console.table(rows);
  const ours = rows[0]!;
  check('at least 80% of capacity is answered', String(ours.shareOfCapacity), ours.shareOfCapacity >= WANTED_SHARE);
  // The best setting is the quickest of those that answer enough, or else the one that answers most.
  const peers = rows.filter(({ name }) => name in PEER_GRID).sort((a, b) => b.shareOfCapacity - a.shareOfCapacity);
  const enough = peers.filter(({ shareOfCapacity }) => shareOfCapacity >= WANTED_SHARE);
  const best = enough.sort((a, b) => a.p99Ms - b.p99Ms)[0] ?? peers[0];
  if (best === undefined) return;
  const measured = `${ours.p99Ms} ms against ${best.p99Ms} ms (${best.name})`;
  check("the p99 is at most 1/4 of the peer's", measured, ours.p99Ms <= best.p99Ms / 4);
}

async function calm(
  when: string,
  capacity: number,
  prepare: (client: Client, app: ChildProcess) => unknown,
): Promise<void> {
  const results = await withServer(FIREBREAK, async (client, app) => {
    await prepare(client, app);
    return client.load(capacity / 2, seconds);
  });
  const refused = results.filter(({ status }) => status === 503).length;
  check(`nothing is refused ${when}`, `${refused} of ${results.length}, p99 ${p99Ms(results)} ms`, refused === 0);
}

async function priority(capacity: number): Promise<void> {
  const high = (await overloadWith(FIREBREAK, 2 * capacity, 1 / 3)).flat().filter(({ isHigh }) => isHigh);
  const { length } = answersOf(high);
  check(
    '99% of high priority is answered at twice capacity',
    `${length} of ${high.length}`,
    length >= 0.99 * high.length,
  );
}

const PARTS: Record<string, (capacity: number) => Promise<void>> = {
  '1.5x': (capacity) => overload(1.5, capacity),
  '3x': (capacity) => overload(3, capacity),
  half: (capacity) => calm('at half of capacity', capacity, warmUp),
  stall: (capacity) =>
    calm(`after a stall of ${STALL_MS} ms`, capacity, async (client, app) => {
      await warmUp(client);
      setTimeout(() => app.send(STALL_MS), 500);
    }),
  boot: (capacity) => calm('after a boot', capacity, () => {}),
  priority,
};

const parts = options.part ?? Object.keys(PARTS);
if (!parts.every((part) => part in PARTS)) throw new Error(`--part takes one of: ${Object.keys(PARTS).join(', ')}.`);
if (!(seconds >= 1 && seconds <= 600)) throw new Error('--seconds takes a number from 1 to 600.');

const capacity = await withServer(NO_SHEDDING, (client) => warmUp(client).then(() => client.capacity(3)));
console.log(`Capacity: ${capacity.toFixed(1)} requests a second`);
for (const part of parts) await PARTS[part]!(capacity);
