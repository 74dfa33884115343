import { setTimeout as sleep } from 'node:timers/promises';
import autocannon from 'autocannon';

export interface Response {
  /** Seconds from the start of the load to the request. */
  sentAt: number;
  ok: boolean;
  latencyMs: number;
}

/** autocannon sends each second's requests together, so several runs start a moment apart to spread them. */
const RUNS = 50;

export async function load(url: string, rate: number, seconds: number): Promise<Response[]> {
  const responses: Response[] = [];
  const startedAt = performance.now();
  const runs = Array.from({ length: RUNS }, async (_, index) => {
    await sleep((1000 * index) / RUNS);
    await new Promise((resolve, reject) => {
      const options = { url, connections: rate / RUNS, connectionRate: 1, duration: seconds };
      const run = autocannon(options, (error, result) => (error ? reject(error) : resolve(result)));
      run.on('response', (_client, status, _bytes, latencyMs) => {
        responses.push({ sentAt: (performance.now() - latencyMs - startedAt) / 1000, ok: status === 200, latencyMs });
      });
    });
  });
  await Promise.all(runs);
  return responses;
}
