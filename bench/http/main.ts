// The cost of a protected request beside a plain one. README.md has the method.
import { median, shuffle, sumBy } from 'es-toolkit';
import { equal } from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { startClients, type Client, type Send } from './clients.js';

const AT_ONCE = 16;
const REQUESTS_IN_TURN = 160;
/** V8 optimises a function after so many calls, however long they take. */
const WARM_UP_ROUNDS = 200;
const MEASURED_ROUNDS = 200;
const ROWS = ['plain', 'control', 'protected'] as const;

interface Turn {
  readonly wallMs: number;
  readonly cpuMs: number;
}

type Round = Record<keyof Client, Turn>;

async function takeTurn(send: Send): Promise<Turn> {
  let left = REQUESTS_IN_TURN;
  const work = async (): Promise<void> => {
    while (left-- > 0) await send();
  };
  const [startedAt, cpuBefore] = [performance.now(), process.cpuUsage()];
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  const { user, system } = process.cpuUsage(cpuBefore);
  return { wallMs: performance.now() - startedAt, cpuMs: (user + system) / 1000 };
}

async function playRounds(client: Client, count: number): Promise<Round[]> {
  const rounds: Round[] = [];
  while (rounds.length < count) {
    const round: Partial<Round> = {};
    for (const row of shuffle(ROWS)) round[row] = await takeTurn(client[row]);
    rounds.push(round as Round);
  }
  return rounds;
}

/** The median of some ratios as a change in percent, with the ranks that hold it 95 times in 100. */
function change(ratios: number[]): string {
  const percents = ratios.map((ratio) => 100 * (ratio - 1)).sort((a, b) => a - b);
  const rank = Math.max(0, Math.floor(percents.length / 2 - 0.98 * Math.sqrt(percents.length)));
  return `${median(percents).toFixed(1)}% (${percents[rank]!.toFixed(1)} to ${percents.at(-1 - rank)!.toFixed(1)})`;
}

function summarise(rounds: Round[], row: keyof Client): object {
  const requests = rounds.length * REQUESTS_IN_TURN;
  return {
    'requests/s': Math.round((1000 * requests) / sumBy(rounds, (round) => round[row].wallMs)),
    'CPU µs': Math.round((1000 * sumBy(rounds, (round) => round[row].cpuMs)) / requests),
    ...(row !== 'plain' && {
      'change in requests/s': change(rounds.map((round) => round.plain.wallMs / round[row].wallMs)),
      'change in CPU': change(rounds.map((round) => round[row].cpuMs / round.plain.cpuMs)),
    }),
  };
}

const server = fork(new URL('server.js', import.meta.url));
const [port] = await once(server, 'message');
const { clients, counted } = await startClients(`http://127.0.0.1:${port}/products/1`);
const table: Record<string, object> = {};
for (const [name, client] of Object.entries(clients)) {
  await playRounds(client, WARM_UP_ROUNDS);
  const before = counted();
  const rounds = await playRounds(client, MEASURED_ROUNDS);
  equal(
    counted() - before,
    rounds.length * REQUESTS_IN_TURN,
    'The breaker must count the protected row, and no other.',
  );
  for (const row of ROWS) table[`${name}, ${row}`] = summarise(rounds, row);
}
server.disconnect();
console.log(
  `Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}. Target: at most 3% fewer requests a second.`,
);
console.table(table);
