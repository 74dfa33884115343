import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { HttpModule, HttpService } from '@nestjs/axios';
import { Controller, Get, Res, UseInterceptors } from '@nestjs/common';
import { CallTimeoutError, CircuitBreakerInterceptor } from 'nestjs-firebreak';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { text } from 'node:stream/consumers';
import OpenAI from 'openai';
import { firstValueFrom } from 'rxjs';
import { root, serve } from '../nest/support.js';
import { never, outcomeOf } from '../support/calls.js';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { until } from '../support/until.js';
import { app, CLIENTS, dependency, hangs, status, streams } from './support.js';

const deadlineHeader = 'x-deadline-ms';

afterEach(() => void jest.restoreAllMocks());

/** Runs `work` inside a deadline that `end()` ends, once the test has seen what it waits for. */
function within({ registry }, breaker, work) {
  const controller = new AbortController();
  let inner;
  const options = { deadline: '1m', signal: controller.signal };
  void outcomeOf(registry.get(breaker).execute(() => (inner = outcomeOf(work())), options));
  return { inner, end: () => controller.abort(new Error('gone')) };
}

describe.each([
  ['another breaker', 'job'],
  ['the same breaker', 'api'],
])('inside a deadline of %s', (_where, breaker) => {
  const start = (server, api = {}) => app({ named: [server], api, breakers: { job: {} }, deadlineHeader });

  describe.each(CLIENTS)('%s', (_name, send) => {
    it('aborts a GET, with no signal passed by hand and no further attempt', async () => {
      const server = await dependency(hangs);
      const made = await start(server, { retry: { attempts: 3, delay: 1 } });
      const { inner, end } = within(made, breaker, () => send(made, server.url));
      await until(() => server.visits.length === 1);
      end();
      expect((await inner).message).toBe('gone');
      await until(() => server.visits[0].isCut);
      expect(made.totals().retries).toBe(0);
    });

    it('leaves a POST in flight to finish', async () => {
      const server = await dependency(hangs);
      const made = await start(server);
      const { inner, end } = within(made, breaker, () => send(made, server.url, { method: 'POST' }));
      await until(() => server.visits.length === 1);
      end();
      status(201)(server.visits[0].response);
      expect(await inner).toEqual({ status: 201, body: 'is 201' });
    });

    it('does not count the 504 that its own header asked for, also for a POST that was left to finish', async () => {
      const server = await dependency(hangs);
      const made = await start(server);
      const work = () => send(made, server.url, { method: 'POST', validateStatus: (code) => code < 500 });
      const { inner, end } = within(made, breaker, work);
      await until(() => server.visits.length === 1);
      end();
      status(504)(server.visits[0].response);
      expect((await inner).message).toBe('gone');
      expect(made.totals().failures).toBe(0);
    });

    it('does not count that 504 when it is read before the timer of the deadline has fired', async () => {
      const server = await dependency((response, { headers }) => {
        const now = performance.now.bind(performance);
        jest.spyOn(performance, 'now').mockImplementation(() => now() + Number(headers[deadlineHeader]));
        status(504)(response);
      });
      const made = await start(server);
      const { inner, end } = within(made, breaker, () => send(made, server.url));
      await until(() => server.visits.length === 1);
      await new Promise((resolve) => setTimeout(resolve, 50));
      end();
      expect((await inner).message).toBe('gone');
    });

    it('gives the caller a 504 that comes while there is time left', async () => {
      const server = await dependency(status(504));
      const made = await start(server);
      expect(await within(made, breaker, () => send(made, server.url)).inner).toMatchObject({ status: 504 });
    });

    it('sends no header from inside a call that the deadline leaves to finish', async () => {
      const server = await dependency();
      const made = await start(server);
      const pay = () => made.registry.get('job').execute(() => send(made, server.url), { idempotent: false });
      await within(made, breaker, pay).inner;
      expect(server.visits[0].headers).not.toHaveProperty(deadlineHeader);
    });

    it('tells the time left to a named host only, and never lengthens it', async () => {
      const [named, other] = [await dependency(), await dependency()];
      const made = await start(named);
      await within(made, breaker, async () => {
        for (const { url } of [named, other]) await send(made, url);
        for (const ms of ['5', '999999']) await send(made, named.url, { headers: { [deadlineHeader]: ms } });
      }).inner;
      await send(made, named.url);
      const [first, shorter, longer, outside] = named.visits.map(({ headers }) => headers[deadlineHeader]);
      for (const ms of [first, longer]) expect(Math.ceil(Number(ms) / 30_000)).toBe(2);
      expect([shorter, outside, other.visits[0].headers[deadlineHeader]]).toEqual(['5', undefined, undefined]);
    });
  });

  describe.each([
    ['fetch', async ({ fetch }, url) => (await fetch(url, { method: 'POST' })).body],
    ['axios', async ({ axios }, url) => (await axios.post(url, '', { responseType: 'stream' })).data],
  ])('the event stream of a POST through %s', (_name, open) => {
    it('is aborted while it is being read', async () => {
      const server = await dependency(streams);
      const made = await start(server);
      let body;
      const { inner, end } = within(made, breaker, async () => text((body = await open(made, server.url))));
      await until(() => body);
      end();
      expect(await inner).toHaveProperty('message');
      await until(() => server.visits[0].isCut);
    });

    it('fails for a reader who starts after the end, and does not pass for an empty body', async () => {
      const server = await dependency(streams);
      const made = await start(server);
      let body;
      const { end } = within(made, breaker, async () => ((body = await open(made, server.url)), never()));
      await until(() => body);
      end();
      await until(() => server.visits[0].isCut);
      await expect(text(body)).rejects.toThrow('gone');
    });

    it('is aborted if it starts after the deadline', async () => {
      const server = await dependency(hangs);
      const made = await start(server);
      const { inner, end } = within(made, breaker, async () => text(await open(made, server.url)));
      await until(() => server.visits.length === 1);
      end();
      streams(server.visits[0].response);
      expect(await inner).toHaveProperty('message');
      await until(() => server.visits[0].isCut);
    });
  });

  it('lets clean-up run after the end, and a body outlive a call that succeeded', async () => {
    const server = await dependency(hangs);
    const made = await start(server);
    const answers = [];
    const ask = async () => void answers.push(await made.fetch(server.url, { method: 'DELETE' }));
    const { inner, end } = within(made, breaker, () => ask().catch(ask));
    await until(() => server.visits.length === 1);
    server.answer = streams;
    end();
    await inner;
    await within(made, breaker, ask).inner;
    for (const { response } of server.visits.slice(1)) response.end('end');
    for (const answer of answers) expect(await answer.text()).toMatch(/end$/);
    expect(answers).toHaveLength(2);
  });
});

it("the second of two Nest services stops its work when the first one's deadline ends", async () => {
  const database = await dependency(hangs);
  const seen = {};

  @Controller()
  class Second {
    constructor(readonly http: CircuitBreakerHttp) {}

    // It has no deadline of its own, and does not watch for a client that leaves.
    @Get()
    @UseInterceptors(CircuitBreakerInterceptor('api', { deadlineHeader }))
    async get() {
      seen.error = await outcomeOf(this.http.fetch(database.url));
    }
  }
  const second = await serve({ imports: [root(), CircuitBreakerHttpModule.forRoot()], controllers: [Second] });

  @Controller()
  class First {
    constructor(readonly http: HttpService) {}

    @Get()
    @UseInterceptors(CircuitBreakerInterceptor('api', { deadline: '1500ms' }))
    async get() {
      return (await firstValueFrom(this.http.get(second.url))).data;
    }
  }
  const hosts = { [new URL(second.url).host]: 'second' };
  const first = await serve({
    imports: [
      root({ breakers: { api: {}, second: {} } }),
      CircuitBreakerHttpModule.forRoot({ hosts, deadlineHeader }),
      HttpModule.register({ proxy: false }),
    ],
    controllers: [First],
  });

  expect((await first.request('/')).status).toBe(504);
  await until(() => database.visits[0].isCut && seen.error);
  expect(seen.error).toBeInstanceOf(CallTimeoutError);
  for (const name of ['api', 'http']) expect(second.registry.get(name).snapshot().totals.failures).toBe(0);
});

it.each([
  ['Express', () => undefined],
  ['Fastify', () => new FastifyAdapter()],
])("openai's stream stops when the client leaves, on %s", async (_name, adapter) => {
  const model = await dependency(streams);
  let hasEnded = false;

  @Controller()
  class Chat {
    constructor(readonly http: CircuitBreakerHttp) {}

    @Get()
    @UseInterceptors(CircuitBreakerInterceptor('api', { abortOnDisconnect: true }))
    async chat(@Res() response) {
      const openai = new OpenAI({ fetch: this.http.fetch, baseURL: model.url, apiKey: 'test', maxRetries: 0 });
      const chunks = await openai.chat.completions.create({ model: 'test', messages: [], stream: true });
      for await (const chunk of chunks) (response.raw ?? response).write(JSON.stringify(chunk));
      hasEnded = true;
    }
  }
  const { request } = await serve({ imports: [root(), CircuitBreakerHttpModule], controllers: [Chat] }, adapter());

  const client = new AbortController();
  await (await request('/', { signal: client.signal })).body.getReader().read();
  expect(model.visits).toMatchObject([{ method: 'POST', isCut: false }]);
  client.abort();
  await until(() => model.visits[0].isCut && hasEnded);
});
