// An open-loop client: requests leave at random times, whether or not earlier ones have been answered.
import { Agent, get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { randomExponential, randomLcg } from 'd3-random';

const GIVE_UP_MS = 2000;

export interface Result {
  readonly sentAtMs: number;
  readonly isHigh: boolean;
  /** 0 if no answer came in time. */
  readonly status: number;
  /** From the moment at which the request was due, so a client that is late hides no delay. */
  readonly latencyMs: number;
}

export class Client {
  private readonly agent: Agent;

  constructor(
    private readonly url: string,
    keepAlive: boolean,
  ) {
    this.agent = new Agent({ keepAlive });
  }

  /** Poisson arrivals from a fixed seed, so every contender gets the same ones. */
  async load(perSecond: number, seconds: number, highShare = 0): Promise<Result[]> {
    const random = randomLcg(1);
    const gapMs = randomExponential.source(random)(perSecond / 1000);
    const startedAt = performance.now();
    const results: Promise<Result>[] = [];
    for (let sentAtMs = gapMs(); sentAtMs < seconds * 1000; sentAtMs += gapMs()) {
      const dueAt = startedAt + sentAtMs;
      const isHigh = random() < highShare;
      while (performance.now() < dueAt) await sleep(dueAt - performance.now());
      results.push(
        this.send(isHigh).then((status) => ({ sentAtMs, isHigh, status, latencyMs: performance.now() - dueAt })),
      );
    }
    return Promise.all(results);
  }

  /** Answers a second, with a few requests always waiting. */
  async capacity(seconds: number): Promise<number> {
    const endAt = performance.now() + seconds * 1000;
    let answers = 0;
    const ask = async (): Promise<void> => {
      while (performance.now() < endAt) if ((await this.send(false)) === 200 && performance.now() < endAt) answers++;
    };
    await Promise.all([ask(), ask(), ask(), ask()]);
    return answers / seconds;
  }

  close(): void {
    this.agent.destroy();
  }

  private send(isHigh: boolean): Promise<number> {
    const headers = { priority: isHigh ? 'high' : 'normal' };
    return new Promise((resolve) => {
      get(this.url, { agent: this.agent, headers, signal: AbortSignal.timeout(GIVE_UP_MS) }, (response) => {
        response.resume().on('close', () => resolve(response.complete ? response.statusCode! : 0));
      }).on('error', () => resolve(0));
    });
  }
}
