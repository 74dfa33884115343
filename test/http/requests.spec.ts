import { afterEach, describe, expect, it, jest } from '@jest/globals';
import plainAxios from 'axios';
import {
  BulkheadFullError,
  CallTimeoutError,
  CircuitBreaker,
  CircuitOpenError,
  RateLimitedError,
} from 'nestjs-firebreak';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { Agent, interceptors } from 'undici';
import { closedAfterTest } from '../nest/support.js';
import { deferred, outcomeOf } from '../support/calls.js';
import { until } from '../support/until.js';
import { app, CLIENTS, dependency, hangs, status, stopped, stopTime } from './support.js';

const retry = { attempts: 3, delay: 1 };
const post = { method: 'POST', body: 'order' };
const bodies = ({ visits }) => visits.map(({ body }) => body);
const stream = () => Readable.from([Buffer.from('upload')]);

/** A pool, whose requests are addressed to a server that must never be reached. */
async function pool(targets, api = {}) {
  const name = await dependency();
  const made = await app({ named: [name], api: { targets: targets.map(({ url }) => url), ...api } });
  return { ...made, url: name.url, name };
}

/** Runs `work` as a decorated method of the breaker. */
function asMethod({ registry }, work, options = {}, breaker = 'api') {
  class Service {
    @CircuitBreaker(breaker, options)
    async call() {
      return work();
    }
  }
  return registry.attach(new Service()).call();
}

/** Lets a timeout of 500 ms run out once the request has arrived, which on a busy machine may take longer than that. */
async function expectTimeout(server, send) {
  stopTime();
  const outcome = outcomeOf(send());
  await until(() => server.visits.length === 1);
  await jest.advanceTimersByTimeAsync(600);
  expect(await outcome).toBeInstanceOf(CallTimeoutError);
  await until(() => server.visits[0].isCut);
}

describe.each(CLIENTS)('%s', (_name, send) => {
  it('gives each other host a circuit of its own', async () => {
    const [bad, good] = [await dependency(status(500)), await dependency()];
    const made = await app({ defaults: { trip: { consecutiveFailures: 1 }, openFor: '1m' } });
    expect(await send(made, bad.url)).toEqual({ status: 500, body: 'is 500' });
    await expect(send(made, bad.url)).rejects.toThrow(CircuitOpenError);
    expect((await send(made, good.url)).status).toBe(200);
  });

  it("does not let a hung host fill a healthy one's bulkhead", async () => {
    const [hung, good] = [await dependency(hangs), await dependency()];
    const made = await app({ breakers: { http: { bulkhead: { maxConcurrent: 1 } } } });
    void outcomeOf(send(made, hung.url));
    await until(() => hung.visits.length === 1);
    await expect(send(made, hung.url)).rejects.toThrow(BulkheadFullError);
    expect((await send(made, good.url)).status).toBe(200);
  });

  it('closes the connection at a stated timeout, also that of a POST', async () => {
    const server = await dependency(hangs);
    const made = await app({ named: [server], api: { timeout: 500 } });
    await expectTimeout(server, () => send(made, server.url, post));
  });

  it.each([
    ['a GET', 3, () => ({}), ''],
    ['a PUT', 3, () => ({ ...post, method: 'put' }), 'order'],
    ['a POST with an Idempotency-Key', 3, () => ({ ...post, headers: { 'Idempotency-Key': '1' } }), 'order'],
    ['a POST', 1, () => post, 'order'],
    ['a PATCH', 1, () => ({ ...post, method: 'PATCH' }), 'order'],
    ['a PUT of a stream', 1, () => ({ method: 'PUT', body: stream() }), 'upload'],
  ])('with retry, sends %s %i times, and gives the last answer', async (_kind, times, init, body) => {
    const server = await dependency(status(503));
    const made = await app({ named: [server], api: { retry } });
    expect(await send(made, server.url, init())).toEqual({ status: 503, body: 'is 503' });
    expect(bodies(server)).toEqual(Array(times).fill(body));
  });

  it('hedges a GET, aborting the loser, and never a POST', async () => {
    const server = await dependency((response, { method }) => {
      if (method === 'POST') setTimeout(status(200), 100, response);
      else if (server.visits.length === 3) status(200)(response);
    });
    const made = await app({ named: [server], api: { hedge: { after: 20 } } });
    await send(made, server.url, post);
    expect((await send(made, server.url)).body).toBe('is 200');
    await until(() => server.visits[1].isCut);
    expect(server.visits.map(({ method }) => method)).toEqual(['POST', 'GET', 'GET']);
  });

  it("moves a POST past a pool's dead targets, with no retry", async () => {
    const live = await dependency();
    const made = await pool([await stopped(), await stopped(), live]);
    expect((await send(made, `${made.url}//a/b?c=d`, post)).status).toBe(200);
    const headers = { host: live.host, 'content-length': '5' };
    expect(live.visits).toMatchObject([{ ...post, url: '//a/b?c=d', headers }]);
    expect([made.name.visits, made.totals().failures]).toEqual([[], 2]);
  });

  it.each([
    ['was cut off', async () => dependency((response) => response.destroy())],
    ['was redirected to a dead host', async () => dependency(status(307, { location: (await stopped()).url }))],
    [
      'was redirected to a target that then stopped',
      async () => {
        const server = await dependency((response) => {
          server.server.close();
          status(303, { location: '/receipt', connection: 'close' })(response);
        });
        return server;
      },
    ],
  ])('never moves a POST that %s', async (_how, start) => {
    const [first, second] = [await start(), await dependency()];
    const made = await pool([first, second], { retry });
    await expect(send(made, made.url, post)).rejects.toThrow();
    expect([bodies(first), bodies(second)]).toEqual([['order'], []]);
  });

  it('does not move a stream that the first attempt has taken', async () => {
    const live = await dependency();
    const made = await pool([await stopped(), live]);
    await expect(send(made, made.url, { method: 'PUT', body: stream() })).rejects.toThrow();
    expect(live.visits).toEqual([]);
    await send(made, made.url, { method: 'PUT', body: stream() });
    expect(bodies(live)).toEqual(['upload']);
  });

  describe('under a decorated method', () => {
    const orThrow = ({ status }) => (status < 500 ? status : Promise.reject(Object.assign(new Error(), { status })));

    it("counts once on the same breaker, and goes to the method's target", async () => {
      const targets = [await dependency(), await dependency()];
      const made = await pool(targets, { rateLimit: { limit: 2, per: '1h' } });
      const work = async () => (await new Promise(setImmediate), send(made, made.url));
      for (let call = 0; call < 2; call++) await asMethod(made, work);
      expect([made.totals().successes, ...targets.map(({ visits }) => visits.length)]).toEqual([2, 1, 1]);
    });

    it.each([
      ['GET', 3],
      ['POST', 1],
    ])("sends a %s %i times under that breaker's retry", async (method, times) => {
      const server = await dependency(status(503));
      const made = await app({ named: [server], api: { retry } });
      await expect(asMethod(made, () => send(made, server.url, { method }).then(orThrow))).rejects.toThrow();
      expect([server.visits.length, made.totals().failures]).toEqual([times, times]);
    });

    it('does not send a POST again when a method further out on that breaker fails afterwards', async () => {
      const server = await dependency();
      const made = await app({ named: [server], api: { retry } });
      const order = () => asMethod(made, () => send(made, server.url, post)).then(() => orThrow({ status: 503 }));
      await expect(asMethod(made, order)).rejects.toThrow();
      expect(bodies(server)).toEqual(['order']);
    });

    it('does not send the POST of an attempt that timed out beside that of the next one', async () => {
      const server = await dependency();
      const made = await app({ named: [server], api: { retry } });
      const slowStep = deferred();
      const orders = [];
      const order = async (isFirst) => {
        if (isFirst) await slowStep.promise;
        return send(made, server.url, post);
      };
      const work = () => (orders[orders.length] = order(orders.length === 0));
      stopTime();
      const call = outcomeOf(asMethod(made, work, { timeout: 300 }));
      await jest.advanceTimersByTimeAsync(400);
      await call;
      slowStep.resolve();
      await Promise.allSettled(orders);
      expect(bodies(server)).toEqual(['order']);
    });

    it('lets that retry move a POST that never left', async () => {
      const live = await dependency();
      const made = await pool([await stopped(), live], { retry });
      await asMethod(made, () => send(made, made.url, post));
      expect(bodies(live)).toEqual(['order']);
    });

    it("is aborted by the method's stated timeout", async () => {
      const server = await dependency(hangs);
      const made = await app({ named: [server] });
      await expectTimeout(server, () => asMethod(made, () => send(made, server.url), { timeout: 500 }));
      expect(made.totals()).toMatchObject({ failures: 1, ignored: 0 });
    });

    it('leaves the retry of a method on another breaker as it was', async () => {
      const server = await dependency(status(503));
      const made = await app({ api: { retry } });
      await expect(asMethod(made, () => send(made, server.url, post).then(orThrow))).rejects.toThrow();
      expect([made.totals().failures, made.totals('http').failures]).toEqual([3, 3]);
    });
  });
});

describe('the breaker http', () => {
  it('has one key for a host however it is written, and one for a Unix socket', async () => {
    const { host } = await dependency();
    const socketPath = join(tmpdir(), `firebreak-${process.pid}.sock`);
    await once(closedAfterTest(createServer((_request, response) => response.end())).listen(socketPath), 'listening');
    const { axios, fetch, registry } = await app();
    const keys = [];
    registry.events$.subscribe(({ key }) => keys.push(key));
    for (const url of [`http://${host}/a`, `http://${host}?b`, ` HTTP://${host}`, new URL(`http://${host}`)])
      await fetch(url);
    await axios.get('/a', { socketPath, headers: { connection: 'close' } });
    expect(keys).toEqual([host, host, host, host, socketPath]);
  });

  it('keeps credentials out of its keys', async () => {
    const { host, visits } = await dependency();
    const { axios, registry } = await app();
    const keys = [];
    registry.events$.subscribe(({ key }) => keys.push(key));
    await axios.get(`http://user:secret@${host}/path?token=secret`);
    expect([keys, visits[0].headers.authorization]).toEqual([[host], `Basic ${btoa('user:secret')}`]);
  });

  it.each([
    [undefined, 200],
    [false, 'RATE_LIMITED'],
  ])('with perKey %s on an inherited rate limit gives a second host %s', async (perKey, result) => {
    const [first, second] = [await dependency(), await dependency()];
    const { fetch } = await app({ defaults: { rateLimit: { limit: 1, per: '1h', perKey } } });
    await fetch(first.url);
    await expect(fetch(first.url)).rejects.toThrow(RateLimitedError);
    const answer = await outcomeOf(fetch(second.url));
    expect(answer.code ?? answer.status).toBe(result);
  });
});

describe('a pool', () => {
  const byName = ({ url }) => ({ url: url.replace('127.0.0.1', 'localhost') });
  const loopbackDns = interceptors.dns({ dualStack: false, affinity: 4 });
  const viaAxios = (url, { body }) => plainAxios.post(String(url), body, { proxy: false });

  afterEach(() => void jest.restoreAllMocks());

  it("replaces only the origin of axios's baseURL, and leaves the config as it was", async () => {
    const live = await dependency();
    const { axios, url } = await pool([{ url: `${live.host}/eu/` }]);
    const { config } = await axios.get('/items', { baseURL: `${url}/v1`, params: { a: 1 } });
    expect([live.visits[0].url, config.baseURL]).toEqual(['/eu/v1/items?a=1', `${url}/v1`]);
  });

  it('names a target that is no address', async () => {
    const { fetch, url } = await pool([{ url: 'not a host' }]);
    await expect(fetch(url)).rejects.toThrow('the target "not a host" is no HTTP address');
  });

  it.each([
    ['a dispatcher that caches DNS', () => ({ dispatcher: closedAfterTest(new Agent().compose(loopbackDns)) })],
    ['a fetch that is not built on undici', () => void jest.spyOn(globalThis, 'fetch').mockImplementation(viaAxios)],
  ])('does not move a POST that was served and redirected under %s', async (_what, prepare) => {
    const [first, second] = [await dependency(status(303, { location: (await stopped()).url })), await dependency()];
    const { fetch, url } = await pool([first, second].map(byName), { strategy: 'ordered' });
    await expect(fetch(url, { ...post, ...prepare() })).rejects.toThrow();
    expect([bodies(first), bodies(second)]).toEqual([['order'], []]);
  });

  it("does not move a POST that an adapter of the user's may have sent", async () => {
    const [first, second] = [await dependency(status(303, { location: (await stopped()).url })), await dependency()];
    const { axios, url } = await pool([first, second], { strategy: 'ordered' });
    await expect(axios.post(url, 'order', { adapter: (config) => viaAxios(config.url, post) })).rejects.toThrow();
    expect([bodies(first), bodies(second)]).toEqual([['order'], []]);
  });

  it('moves a POST that never left under a dispatcher that caches DNS', async () => {
    const live = await dependency();
    const { fetch, url } = await pool([await stopped(), live].map(byName), { strategy: 'ordered' });
    await (await fetch(url, { ...post, dispatcher: closedAfterTest(new Agent().compose(loopbackDns)) })).text();
    expect(bodies(live)).toEqual(['order']);
  });

  it('gives the last error when every target is dead', async () => {
    const { axios, url, totals } = await pool([await stopped(), await stopped()]);
    await expect(axios.post(url)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
    expect(totals().failures).toBe(2);
  });

  it('in order uses the secondary only while the primary is down', async () => {
    const [primary, secondary] = [await dependency(), await dependency()];
    const { axios, url } = await pool([primary, secondary], { strategy: 'ordered' });
    const fresh = { headers: { connection: 'close' } };
    for (const body of 'ab') await axios.post(url, body, fresh);
    primary.close();
    for (const body of 'cd') await axios.post(url, body, fresh);
    expect([bodies(primary), bodies(secondary)]).toEqual([[...'ab'], [...'cd']]);
  });
});

it('axios does not send a request whose token was cancelled while it waited', async () => {
  const server = await dependency(hangs);
  const { axios } = await app({ named: [server], api: { bulkhead: { maxConcurrent: 1, maxQueued: 1 } } });
  const { token, cancel } = plainAxios.CancelToken.source();
  const calls = [axios.get(server.url), outcomeOf(axios.get(server.url, { cancelToken: token }))];
  await until(() => server.visits.length === 1);
  cancel();
  server.visits[0].response.end();
  expect(plainAxios.isCancel((await Promise.all(calls))[1])).toBe(true);
  expect(server.visits).toHaveLength(1);
});
