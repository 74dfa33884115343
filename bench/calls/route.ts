import autocannon from 'autocannon';
import { shuffle } from 'es-toolkit/array';
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { median, printTable, whole } from './report.js';

/** How often the servers are started afresh, and the rounds that each start gets. */
const STARTS = 5;
const WARM_UP_ROUNDS = 3;
const ROUNDS = 8;

interface Server {
  readonly url: string;
  readonly child: ChildProcess;
}

async function serve(server: string): Promise<Server> {
  const child = fork(join(import.meta.dirname, 'route-server.js'), server.split(' '));
  const [url] = await once(child, 'message');
  return { url, child };
}

async function requestsPerSecond(url: string): Promise<number> {
  const result = await autocannon({ url, connections: 20, duration: 1, sampleInt: 100 });
  if (result.non2xx + result.errors > 0) throw new Error(`${url} did not answer every request with 200.`);
  return result.requests.total / result.duration;
}

interface Route {
  readonly title: string;
  /** The server's argument, and then anything that tells two such servers apart. */
  readonly server: string;
  readonly path: string;
}

/** Two processes of one program can differ by a few percent, so the control is a process of its own. */
const ROUTES: readonly Route[] = [
  { title: 'unprotected route, app without the module', server: 'without', path: '/a' },
  { title: 'unprotected route, a second app without it, as a control', server: 'without again', path: '/a' },
  { title: 'unprotected route, app with the module', server: 'with', path: '/a' },
  { title: 'protected route, same app', server: 'with', path: '/b' },
  { title: 'route behind opossum, same app', server: 'with', path: '/o' },
  { title: 'route with `AsyncLocalStorage` on and no breaker', server: 'nesting', path: '/a' },
];

/** Each route's rate in each round. The rounds are short and shuffled, because the machine's speed drifts. */
async function measure(routes: readonly Route[]): Promise<Map<Route, number>[]> {
  const servers = new Map<string, Server>();
  const rounds: Map<Route, number>[] = [];
  try {
    for (const { server } of shuffle(routes)) if (!servers.has(server)) servers.set(server, await serve(server));
    while (rounds.length < WARM_UP_ROUNDS + ROUNDS) {
      const rates = new Map<Route, number>();
      for (const route of shuffle(routes))
        rates.set(route, await requestsPerSecond(servers.get(route.server)!.url + route.path));
      rounds.push(rates);
    }
  } finally {
    for (const { child } of servers.values()) child.disconnect();
  }
  return rounds.slice(WARM_UP_ROUNDS);
}

/** Compares round by round with the first row, which no filter leaves out. */
export async function reportRoute(filter = ''): Promise<void> {
  const routes = ROUTES.filter(({ title }, index) => index === 0 || new RegExp(filter).test(title));
  const starts: Map<Route, number>[][] = [];
  while (starts.length < STARTS) starts.push(await measure(routes));
  const rows = routes.map((route) => {
    const shareIn = (rounds: Map<Route, number>[]): number =>
      median(rounds.map((rates) => rates.get(route)! / rates.get(routes[0]!)!));
    const shares = starts.map(shareIn);
    return [
      route.title,
      whole(median(starts.flat().map((rates) => rates.get(route)!))),
      percent(shareIn(starts.flat())),
      `${percent(Math.min(...shares))} to ${percent(Math.max(...shares))}`,
    ];
  });
  printTable('Express under autocannon', ['Route', 'Requests a second', 'Of the first row', 'Range by start'], rows);
}

function percent(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}
