// The overload scenario in real time: autocannon, a Nest app, and an HTTP server that loses capacity, all on loopback.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Dependency } from '../outages/dependency.js';
import { OVERLOAD } from '../outages/named-scenarios.js';
import { seeded } from '../outages/random.js';
import type { Scenario } from '../outages/scenario.js';
import { FIREBREAK, REAL_PEERS } from './contenders.js';
import { load, type Response } from './load.js';

const FROM = 5;
const UNTIL = 45;
const CAPACITY = 0.4 * OVERLOAD.rate;

const SCENARIO: Scenario = {
  ...OVERLOAD,
  seconds: 55,
  at: (second) => ({ capacity: second >= FROM && second < UNTIL ? CAPACITY : 2 * OVERLOAD.rate }),
};

async function runWith(contender: string): Promise<Response[]> {
  const dependency = new Dependency(SCENARIO, seeded(1, 0));
  let startedAt = 0;
  const server = createServer((_request, response) => {
    setTimeout(() => response.end('ok'), dependency.call(performance.now() - startedAt).afterMs);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const dependencyUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const app = fork(new URL('app.ts', import.meta.url), [dependencyUrl, contender]);
  try {
    const [url] = (await once(app, 'message', { signal: AbortSignal.timeout(60_000) })) as [string];
    startedAt = performance.now();
    return await load(url, SCENARIO.rate, SCENARIO.seconds);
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

function summarise(responses: readonly Response[]): Record<string, number> {
  const during = responses.filter(({ sentAt }) => sentAt >= FROM && sentAt < UNTIL);
  const after = responses.filter(({ sentAt }) => sentAt >= UNTIL && sentAt < SCENARIO.seconds);
  const answers = during.filter(({ ok }) => ok);
  return {
    requests: during.length,
    answers: answers.length,
    '% of possible': Math.round((100 * answers.length) / (CAPACITY * (UNTIL - FROM))),
    'answer p50 ms': percentileMs(answers, 0.5),
    'answer p99 ms': percentileMs(answers, 0.99),
    'any p99 ms': percentileMs(during, 0.99),
    '% answered after': Math.round((100 * after.filter(({ ok }) => ok).length) / after.length),
  };
}

const table: Record<string, Record<string, number>> = {};
for (const contender of [FIREBREAK, ...REAL_PEERS.map(({ name }) => name)]) {
  console.log(`Running ${contender} for ${SCENARIO.seconds} s`);
  table[contender] = summarise(await runWith(contender));
}
console.log(
  `\n${SCENARIO.rate} requests a second, in the ${UNTIL - FROM} s in which the dependency serves ${CAPACITY}`,
);
console.table(table);
