import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';

export interface Response {
  /** Seconds from the start of the load to the request. */
  sentAt: number;
  ok: boolean;
  latencyMs: number;
}

/** Sends requests at a steady rate, however long the earlier ones take. */
export async function load(url: string, rate: number, seconds: number): Promise<Response[]> {
  const dispatcher = new Agent({ headersTimeout: 30_000 });
  const startedAt = performance.now();
  const send = async (): Promise<Response> => {
    const sentAtMs = performance.now();
    const ok = await request(url, { dispatcher }).then(
      async ({ statusCode, body }) => (await body.dump(), statusCode === 200),
      () => false,
    );
    return { sentAt: (sentAtMs - startedAt) / 1000, ok, latencyMs: performance.now() - sentAtMs };
  };
  const responses: Promise<Response>[] = [];
  while (responses.length < rate * seconds) {
    const waitMs = startedAt + (1000 * responses.length) / rate - performance.now();
    if (waitMs > 0) await sleep(waitMs);
    responses.push(send());
  }
  return Promise.all(responses).finally(() => dispatcher.destroy());
}
