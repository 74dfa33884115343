// A hang and an overload in real time: a client, a Nest app, and the HTTP server that it calls, all on loopback.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Dependency } from '../outages/dependency.js';
import { OVERLOAD } from '../outages/named-scenarios.js';
import { seeded } from '../outages/random.js';
import type { Conditions } from '../outages/scenario.js';
import { NO_OPTIONS, REAL_PEERS, WITH_TIMEOUT } from './contenders.js';
import { load, type Response } from './load.js';

const [FROM, UNTIL, SECONDS] = [5, 30, 38];
const { rate } = OVERLOAD;

const FAULTS: Record<string, Conditions> = { hang: { hangs: true }, overload: { capacity: 0.4 * rate } };

interface Run {
  responses: Response[];
  /** The most sockets that the app had open to the dependency at once, idle ones included. */
  peakSockets: number;
  /** Requests that reached the dependency during the fault. */
  received: number;
}

const isDuringFault = (second: number): boolean => second >= FROM && second < UNTIL;

async function runWith(contender: string, fault: Conditions): Promise<Run> {
  const at = (second: number): Conditions => (isDuringFault(second) ? fault : { capacity: 2 * rate });
  const dependency = new Dependency({ ...OVERLOAD, at }, seeded(1, 0));
  let [startedAt, sockets, peakSockets, received] = [0, 0, 0, 0];
  const server = createServer((_request, response) => {
    const nowMs = performance.now() - startedAt;
    if (isDuringFault(nowMs / 1000)) received++;
    const { afterMs } = dependency.call(nowMs);
    if (afterMs < Infinity) setTimeout(() => response.end('ok'), afterMs).unref();
  });
  server.on('connection', (socket) => {
    peakSockets = Math.max(peakSockets, ++sockets);
    socket.on('close', () => sockets--);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const dependencyUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const app = fork(new URL('app.ts', import.meta.url), [dependencyUrl, contender]);
  try {
    const [url] = (await once(app, 'message', { signal: AbortSignal.timeout(60_000) })) as [string];
    startedAt = performance.now();
    const responses = await load(url, rate, SECONDS);
    return { responses, peakSockets, received };
  } finally {
    app.kill();
    server.close();
    server.closeAllConnections();
  }
}

function percentileMs(responses: readonly Response[], share: number): number {
  const sorted = responses.map(({ latencyMs }) => latencyMs).sort((a, b) => a - b);
  return Math.round(sorted[Math.ceil(share * sorted.length) - 1] ?? NaN);
}

function summarise({ responses, peakSockets, received }: Run): Record<string, number> {
  const during = responses.filter(({ sentAt }) => isDuringFault(sentAt));
  const after = responses.filter(({ sentAt }) => sentAt >= UNTIL);
  const answers = during.filter(({ ok }) => ok);
  const failed = during.filter(({ ok }) => !ok);
  return {
    'sent on': received,
    answers: answers.length,
    'answer p50 ms': percentileMs(answers, 0.5),
    'answer p99 ms': percentileMs(answers, 0.99),
    'failure mean ms': Math.round(failed.reduce((sum, { latencyMs }) => sum + latencyMs, 0) / failed.length),
    'peak sockets': peakSockets,
    '% answered after': Math.round((100 * after.filter(({ ok }) => ok).length) / after.length),
  };
}

for (const [name, fault] of Object.entries(FAULTS)) {
  const table: Record<string, Record<string, number>> = {};
  for (const contender of [NO_OPTIONS, WITH_TIMEOUT, ...REAL_PEERS.map((peer) => peer.name)]) {
    table[contender] = summarise(await runWith(contender, fault));
  }
  const possible = (fault.capacity ?? 0) * (UNTIL - FROM);
  console.log(
    `\n${name}: ${rate * (UNTIL - FROM)} requests in ${UNTIL - FROM} s, of which ${possible} could be answered`,
  );
  console.table(table);
}
