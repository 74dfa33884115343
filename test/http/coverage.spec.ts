import { DynamoDBClient, GetItemCommand } from '@aws-sdk/client-dynamodb';
import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Controller, Get, Injectable, UseInterceptors } from '@nestjs/common';
import plainAxios from 'axios';
import {
  CallTimeoutError,
  CircuitBreaker,
  CircuitBreakerInterceptor,
  CircuitOpenError,
  Signal,
} from 'nestjs-firebreak';
import { CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { hasSubscribers } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { get } from 'node:http';
import OpenAI from 'openai';
import { defer, firstValueFrom, from } from 'rxjs';
import Stripe from 'stripe';
import { boot, closedAfterTest, root, serve, successes } from '../nest/support.js';
import { outcomeOf } from '../support/calls.js';
import { until } from '../support/until.js';
import { app, CLIENTS, dependency, hangs, status, stopped, stopTime } from './support.js';

const platformFetch = fetch;
const json = (response) => response.writeHead(200, { 'content-type': 'application/json' }).end('{"data":[]}');

afterEach(() => void (globalThis.fetch = platformFetch));

describe('a path in hosts', () => {
  it.each(CLIENTS)('chooses the breaker of %s by whole segments, and false chooses none', async (_name, send) => {
    const { url, host, visits } = await dependency();
    const hosts = { [`${host}/exports/`]: 'api', [`${host}/exports/live`]: false, [`${host}/é`]: 'api' };
    const made = await app({ hosts });
    const breakers = [];
    made.registry.events$.subscribe(({ breaker }) => breakers.push(breaker));
    const expected = {
      '/exports': 'api',
      '/exports/1?a=b': 'api',
      '/exports?a=/live': 'api',
      '/a/../exports': 'api',
      '/%C3%A9': 'api',
      '/exports2': 'http',
      '/a/exports': 'http',
      '': 'http',
      '/exports/live/1': undefined,
    };
    const chosen = {};
    for (const path of Object.keys(expected)) chosen[path] = await send(made, url + path).then(() => breakers.pop());
    expect([chosen, visits.length]).toEqual([expected, 9]);
  });

  it("is read across axios's baseURL, and leaves other paths to the next best host", async () => {
    const hosts = { 'a.localhost/v1/poll': false, 'b.localhost': false, '*.localhost': 'api' } as const;
    const { axios, registry } = await app({ hosts });
    registry.get('api').forceOpen();
    const adapter = async (config) => ({ status: 200, headers: {}, config });
    const send = (baseURL, url) => outcomeOf(axios({ baseURL, url, adapter })).then(({ status }) => status);
    const sent = [
      send('http://a.localhost/v1/', '/poll'),
      send('http://a.localhost/v1', 'b'),
      send('http://b.localhost'),
    ];
    expect(await Promise.all(sent)).toEqual([200, 503, 200]);
  });
});

describe('globalFetch', () => {
  const tracer = (inner) => async (input, init) => (await null, inner(new Request(input, init)));

  it('protects an SDK that keeps the global fetch in a constructor, in each app, until that app closes', async () => {
    const { url } = await dependency(json);
    @Injectable()
    class Models {
      readonly openai = new OpenAI({ baseURL: url, apiKey: 'test' });
    }
    const imports = [root(), CircuitBreakerHttpModule.forRoot({ globalFetch: true })];
    for (let round = 0; round < 2; round++) {
      const module = await boot({ imports, providers: [Models] });
      await module.get(Models).openai.models.list();
      await fetch(url);
      await module.close();
      await module.get(Models).openai.models.list();
      expect([successes(module, 'http'), fetch]).toEqual([2, platformFetch]);
    }
  });

  it.each([
    ['alone', (global) => global],
    ['under a wrapper that calls it later', tracer],
  ])('counts no request twice, %s', async (_how, wrap) => {
    const [name, target] = [await stopped(), await dependency()];
    const made = await app({ named: [name], api: { targets: [target.url] }, globalFetch: true });
    globalThis.fetch = wrap(fetch);
    const viaFetch = async ({ url }) => ({ status: (await fetch(url)).status, headers: {} });
    const ways = [
      ...CLIENTS.map(([, send]) => send.bind(undefined, made, name.url)),
      () => made.axios(name.url, { adapter: viaFetch }),
      () => fetch(name.url),
    ];
    for (const send of ways) await send();
    for (const send of ways) await made.registry.get('api').execute(send);
    expect([target.visits.length, made.totals().successes, made.totals('http').successes]).toEqual([12, 12, 0]);
  });

  it('goes to the latest open app, and leaves a later wrapper in place', async () => {
    const { url } = await dependency();
    const [first, second] = [await app({ globalFetch: true }), await app({ globalFetch: true })];
    const wrapper = (globalThis.fetch = tracer(fetch));
    for (const { module } of [second, first]) await fetch(url).then(() => module.close());
    await fetch(url);
    expect([first.totals('http').successes, second.totals('http').successes, fetch]).toEqual([1, 1, wrapper]);
  });
});

describe('reportUnprotected', () => {
  const ways = {
    fetch: async (url) => (await fetch(url)).text(),
    axios: async (url) => void (await plainAxios.get(url, { proxy: false })),
    'node:http': (url) => once(get(url), 'response').then(([response]) => response.resume()),
  };

  async function reporting(options = {}) {
    const lines = [];
    const logger = { log() {}, error() {}, warn: (line) => lines.push(line) };
    return { lines, logger, ...(await app({ reportUnprotected: true, logger, ...options })) };
  }

  it.each(Object.entries(ways))('names a host that %s calls once, even if it is down', async (_name, send) => {
    const [live, dead] = [await dependency(), await stopped()];
    const { lines, module } = await reporting();
    for (const { url } of [live, live, dead]) await outcomeOf(send(`${url}/secret?token=secret`));
    await module.close();
    await send((await dependency()).url);
    expect(lines).toEqual(
      [live, dead].map(({ host }) => expect.stringMatching(`^"${host}" is called with no breaker`)),
    );
    expect(lines.join()).not.toContain('secret');
  });

  it("gives the caller's file and line", async () => {
    const [{ url }, { lines }] = [await dependency(), await reporting()];
    await ways.fetch(url);
    expect(lines).toEqual([expect.stringMatching(/, from \S*coverage\.spec\.ts:\d+\.$/)]);
  });

  it('is silent about protected requests, and about those that hosts leaves alone', async () => {
    const { url, host } = await dependency();
    const made = await reporting({ hosts: { [`${host}/poll`]: false } });
    const breaker = made.registry.get('api');
    for (const [, send] of CLIENTS) await send(made, url);
    for (const send of Object.values(ways)) {
      await send(`${url}/poll`);
      await breaker.wrap(async () => (await new Promise(setImmediate), send(url)))();
      await firstValueFrom(breaker.observe(() => defer(() => send(url))));
      await firstValueFrom(breaker.wrap(() => from(new Promise(setImmediate).then(() => send(url))))());
    }
    expect(made.lines).toEqual([]);
    await ways.axios(url);
    expect(made.lines).toHaveLength(1);
  });

  it("does not take a route's breaker for that of the hosts that it calls", async () => {
    const [{ url, host }, { lines, logger }] = [await dependency(), await reporting()];
    @Controller()
    class Routes {
      @Get() @UseInterceptors(CircuitBreakerInterceptor('api')) get() {
        return ways.fetch(url);
      }
    }
    const { request } = await serve({ imports: [root({ logger })], controllers: [Routes] });
    expect(await (await request('/')).text()).toBe('is 200');
    expect(lines).toContainEqual(expect.stringContaining(host));
  });

  it('listens to nothing when it is off', async () => {
    await app();
    expect(['undici:request:create', 'http.client.request.start'].filter(hasSubscribers)).toEqual([]);
  });
});

describe("the manual's recipes", () => {
  it('protect Stripe, whose POST the breaker may repeat with its key', async () => {
    const server = await dependency((response) => response.writeHead(503).end('{"error":{}}'));
    const { http, registry } = await app({ named: [server], api: { retry: { attempts: 2, delay: 1 } } });
    const endpoint = { host: '127.0.0.1', port: server.server.address().port, protocol: 'http' } as const;
    const httpClient = Stripe.createFetchHttpClient(http.fetch);
    const stripe = new Stripe('sk_test_none', { httpClient, maxNetworkRetries: 0, ...endpoint });
    await expect(stripe.customers.create({}, { idempotencyKey: 'a' })).rejects.toMatchObject({ statusCode: 503 });
    expect(server.visits.map(({ headers }) => headers['idempotency-key'])).toEqual(['a', 'a']);
    registry.get('api').forceOpen();
    expect((await outcomeOf(stripe.customers.list())).detail).toBeInstanceOf(CircuitOpenError);
  });

  it('protect the AWS SDK, and stop its request at the timeout', async () => {
    const server = await dependency(status(500));
    const { registry, totals } = await app();
    const credentials = { accessKeyId: 'none', secretAccessKey: 'none' };
    const local = { endpoint: server.url, region: 'local', credentials, defaultsMode: 'standard' } as const;
    const dynamo = new DynamoDBClient({ maxAttempts: 1, ...local });
    closedAfterTest({ close: () => dynamo.destroy() });
    class Orders {
      @CircuitBreaker('api')
      async order(id: string, @Signal() abortSignal?: AbortSignal) {
        return dynamo.send(new GetItemCommand({ TableName: 'orders', Key: { id: { S: id } } }), { abortSignal });
      }
    }
    const orders = registry.attach(new Orders());
    await expect(orders.order('a')).rejects.toThrow();
    expect([server.visits.length, totals().failures]).toEqual([1, 1]);

    server.answer = hangs;
    stopTime();
    const outcome = outcomeOf(orders.order('b'));
    await until(() => server.visits.length === 2);
    await jest.advanceTimersByTimeAsync(11_000);
    expect(await outcome).toBeInstanceOf(CallTimeoutError);
    await until(() => server.visits[1].isCut);
  });
});

describe.each(['fetch', 'axios'])('the line of a fallback around %s names the host', (client) => {
  it.each([
    ['a 503', status(503), {}, 1],
    ['a timeout', hangs, { timeout: 20 }, 1],
    ['a refusal', status(200), { rateLimit: { limit: 1, per: '1h' } }, 2],
  ])('after %s', async (_name, answer, http, requests) => {
    const [{ url, host }, logger] = [await dependency(answer), { log() {}, error() {}, warn: jest.fn() }];
    const made = await app({ breakers: { http }, logger });
    async function work() {
      for (let sent = 0; sent < requests; sent++) {
        const response = await made[client](url);
        if (response.status !== 200) throw new Error('There is no price.', { cause: response });
      }
    }
    expect(await made.registry.get('api').execute(work, { fallback: () => 'spare' })).toBe('spare');
    expect(logger.warn.mock.calls).toEqual([
      [expect.stringContaining(`(Breaker "http" key "${host}"), so its fallback ran.`)],
    ]);
  });
});
