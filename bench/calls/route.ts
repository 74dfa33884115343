import autocannon from 'autocannon';
import { shuffle } from 'es-toolkit/array';
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { median, printTable, whole } from './report.js';

const ROUNDS = 30;

async function serve(mode: string): Promise<{ url: string; child: ChildProcess }> {
  const child = fork(join(import.meta.dirname, 'route-server.js'), [mode]);
  const [url] = await once(child, 'message');
  return { url, child };
}

async function requestsPerSecond(url: string): Promise<number> {
  const result = await autocannon({ url, connections: 20, duration: 1, sampleInt: 100 });
  if (result.non2xx + result.errors > 0) throw new Error(`${url} did not answer every request with 200.`);
  return result.requests.total / result.duration;
}

/** Short rounds in shuffled order, compared round by round, because the machine's speed drifts. */
export async function reportRoute(): Promise<void> {
  const [withModule, without] = [await serve('with'), await serve('without')];
  const [unmapped, nesting] = [await serve('unmapped'), await serve('nesting')];
  const routes = [
    { title: 'unprotected route', url: `${withModule.url}/a`, rates: [] as number[] },
    { title: 'unprotected route again, as a control', url: `${withModule.url}/c`, rates: [] as number[] },
    { title: 'protected route, same app', url: `${withModule.url}/b`, rates: [] as number[] },
    { title: 'route behind opossum, same app', url: `${withModule.url}/o`, rates: [] as number[] },
    { title: 'unprotected route, app without the module', url: `${without.url}/a`, rates: [] as number[] },
    { title: 'unprotected route, `mapErrors: false`', url: `${unmapped.url}/a`, rates: [] as number[] },
    { title: 'unprotected route, `AsyncLocalStorage` on', url: `${nesting.url}/a`, rates: [] as number[] },
  ];
  try {
    for (let round = -3; round < ROUNDS; round++) {
      for (const { url, rates } of shuffle(routes)) {
        const rate = await requestsPerSecond(url);
        if (round >= 0) rates.push(rate);
      }
    }
  } finally {
    for (const { child } of [withModule, without, unmapped, nesting]) child.disconnect();
  }
  const rows = routes.map(({ title, rates }) => {
    const share = median(rates.map((rate, round) => rate / routes[0]!.rates[round]!));
    return [title, whole(median(rates)), `${(share * 100).toFixed(1)}%`];
  });
  printTable('Express under autocannon', ['Route', 'Requests a second', 'Of the first row'], rows);
}
