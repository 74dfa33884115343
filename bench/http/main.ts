// The cost of a protected request beside a bare one. README.md has the method.
import { groupBy, median, shuffle, sumBy } from 'es-toolkit';
import { equal, ok } from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { startContenders, type Contender, type Send } from './contenders.js';

const AT_ONCE = 16;
const REQUESTS_IN_TURN = 160;
const WARM_UP_SHARE = 0.35;
/** Every contender is compared with the first, and the second shows the noise. */
const ALWAYS = ['bare', 'control'];

interface Turn {
  readonly wallMs: number;
  readonly cpuMs: number;
}

type Round = Record<string, Turn>;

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

async function playRounds(contenders: Contender[], seconds: number): Promise<Round[]> {
  const rounds: Round[] = [];
  const endsAt = performance.now() + 1000 * seconds;
  do {
    const round: Round = {};
    for (const { name, send } of shuffle(contenders)) round[name] = await takeTurn(send);
    rounds.push(round);
  } while (performance.now() < endsAt);
  return rounds;
}

/** The median of some shares in percent, with the ranks that hold it 95 times in 100. */
function asPercent(shares: number[]): string {
  const percents = shares.map((share) => 100 * share).sort((a, b) => a - b);
  const rank = Math.max(0, Math.floor(percents.length / 2 - 0.98 * Math.sqrt(percents.length)));
  return `${median(percents).toFixed(1)}% (${percents[rank]!.toFixed(1)} to ${percents.at(-1 - rank)!.toFixed(1)})`;
}

function summarise(rounds: Round[], name: string): object {
  const requests = rounds.length * REQUESTS_IN_TURN;
  return {
    rounds: rounds.length,
    'requests/s': Math.round((1000 * requests) / sumBy(rounds, (round) => round[name]!.wallMs)),
    'CPU µs': Math.round((1000 * sumBy(rounds, (round) => round[name]!.cpuMs)) / requests),
    ...(name !== 'bare' && {
      'fewer requests/s': asPercent(rounds.map((round) => 1 - round.bare!.wallMs / round[name]!.wallMs)),
      'more CPU': asPercent(rounds.map((round) => round[name]!.cpuMs / round.bare!.cpuMs - 1)),
    }),
  };
}

/** The contenders that a list such as `method,opossum` names, with those that they are compared with. */
function choose(all: Contender[], field: 'client' | 'name', list: string | undefined): Contender[] {
  const known = [...new Set(all.map((each) => each[field]))];
  const chosen = list?.split(',') ?? known;
  for (const each of chosen) ok(known.includes(each), `"${each}" is none of: ${known.join(', ')}.`);
  return all.filter((each) => chosen.includes(each[field]) || ALWAYS.includes(each[field]));
}

const { values } = parseArgs({
  options: { clients: { type: 'string' }, contenders: { type: 'string' }, seconds: { type: 'string', default: '165' } },
});
ok(Number(values.seconds) > 0, `--seconds is "${values.seconds}": expected a number above zero.`);

const server = fork(new URL('server.js', import.meta.url));
const [port] = await once(server, 'message');
const all = await startContenders(`http://127.0.0.1:${port}`);
const chosen = choose(choose(all, 'client', values.clients), 'name', values.contenders);
const groups = Object.values(groupBy(chosen, ({ client }) => client)).filter(({ length }) => length > ALWAYS.length);
const table: Record<string, object> = {};
for (const contenders of groups) {
  const seconds = (Number(values.seconds) * contenders.length) / groups.flat().length;
  await playRounds(contenders, seconds * WARM_UP_SHARE);
  const before = contenders.map(({ counted }) => counted?.());
  const rounds = await playRounds(contenders, seconds * (1 - WARM_UP_SHARE));
  for (const [index, { client, name, counted }] of contenders.entries()) {
    const mistake = `The breaker of "${name}" must count its requests, and no others.`;
    if (counted) equal(counted() - before[index]!, rounds.length * REQUESTS_IN_TURN, mistake);
    table[`${client}, ${name}`] = summarise(rounds, name);
  }
}
server.disconnect();
console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}.`);
console.table(table);
