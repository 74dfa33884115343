import { afterEach, describe, expect, it, jest } from '@jest/globals';
import plainAxios, { AxiosError, CanceledError } from 'axios';
import ky from 'ky';
import { CircuitOpenError } from 'nestjs-firebreak';
import { getEventListeners, once } from 'node:events';
import { text } from 'node:stream/consumers';
import OpenAI from 'openai';
import { outcomeOf } from '../support/calls.js';
import { until } from '../support/until.js';
import { app, CLIENTS, dependency, hangs, status, stopped, stopTime, streams } from './support.js';

const platformFetch = fetch;

afterEach(() => {
  globalThis.fetch = platformFetch;
});

// With a stated timeout, each attempt has a signal of its own.
describe.each([
  ['the defaults', {}],
  ['a timeout and retry', { timeout: '1m', retry: { attempts: 2, delay: 1 } }],
])('under %s', (_name, defaults) => {
  it.each(CLIENTS)('%s sends the same request as without the module, and follows redirects', async (_client, send) => {
    const { url, visits } = await dependency((response, visit) =>
      status(visit.url === '/new' ? 201 : 307, { location: '/new' })(response),
    );
    const init = { method: 'POST', body: 'é', headers: { 'x-a': 'b' } };
    const plain = await send({ fetch, axios: plainAxios.create({ proxy: false }) }, `${url}/old?q=1`, init);
    expect(await send(await app({ defaults }), `${url}/old?q=1`, init)).toEqual(plain);
    const seen = visits.map(({ method, url, headers, body }) => ({ method, url, headers, body }));
    expect(seen.slice(2)).toEqual(seen.slice(0, 2));
    expect(plain.status).toBe(201);
  });

  it.each([
    [
      'baseURL, params and auth',
      (url) => ({ baseURL: `${url}/v1/`, url: '/a', params: { b: [1] }, auth: { username: 'u', password: 'p' } }),
    ],
    [
      'a proxy',
      (url) => ({ url: `${url}/a`, proxy: { protocol: 'http', host: '127.0.0.1', port: new URL(url).port } }),
    ],
    ['a form', (url) => ({ url, method: 'PUT', data: new URLSearchParams({ a: 'é' }), maxRedirects: 0 })],
    [
      'a Blob and a progress listener',
      (url) => ({ url, method: 'PUT', data: new Blob(['abc']), onUploadProgress() {} }),
    ],
  ])('axios sends %s as without the module, in every attempt', async (_what, config) => {
    const { url, visits } = await dependency(status(503));
    for (const axios of [plainAxios.create({ proxy: false }), (await app({ defaults })).axios])
      await expect(axios(config(url))).rejects.toThrow(AxiosError);
    const [plain, ...attempts] = visits.map(({ url, response, body }) => [url, response.req.rawHeaders, body]);
    expect(attempts).toEqual(defaults.retry ? [plain, plain] : [plain]);
  });

  it.each(CLIENTS)('%s sends a FormData that can be parsed, in every attempt', async (_client, send) => {
    const { url, visits } = await dependency(status(503));
    const body = new FormData();
    body.append('name', 'é');
    await send(await app({ defaults }), url, { method: 'PUT', body });
    const forms = await Promise.all(visits.map(({ body, headers }) => new Response(body, { headers }).formData()));
    expect(new Set(forms.map((form) => form.get('name')))).toEqual(new Set(['é']));
  });

  it("fetch keeps the spelling of headers, and a Request's referrer", async () => {
    const { url, visits } = await dependency();
    for (const send of [fetch, (await app({ defaults })).fetch]) {
      await send(url, { headers: { SOAPAction: 'a' } });
      await send(new Request(url, { referrer: `${url}/page`, referrerPolicy: 'origin' }));
    }
    const seen = visits.map(({ response }) => response.req.rawHeaders);
    expect(seen.slice(2)).toEqual(seen.slice(0, 2));
  });

  it("fetch passes on a test's mock of a Response, whose body is no real stream", async () => {
    const { fetch } = await app({ defaults });
    const mock = { ok: true, body: { getReader() {} } };
    globalThis.fetch = async () => mock;
    expect(await fetch('http://127.0.0.1:1', { signal: new AbortController().signal })).toBe(mock);
  });

  it('fetch keeps its own errors, and serves what is not HTTP', async () => {
    const { url } = await stopped();
    const { fetch } = await app({ defaults });
    await expect(fetch(url)).rejects.toMatchObject({ name: 'TypeError', cause: { code: 'ECONNREFUSED' } });
    await expect(fetch('/relative')).rejects.toMatchObject({ name: 'TypeError' });
    await expect(fetch(url, { method: 'POST', headers: { 'a b': 'c' } })).rejects.toMatchObject({ name: 'TypeError' });
    expect(await (await fetch('data:,hello')).text()).toBe('hello');
  });

  it("the caller's signal aborts a fetch before and after its headers, with the caller's reason", async () => {
    const server = await dependency(hangs);
    const { fetch } = await app({ defaults });
    const [early, late, reason] = [new AbortController(), new AbortController(), new Error('enough')];
    const waiting = outcomeOf(fetch(server.url, { signal: early.signal }));
    await until(() => server.visits.length === 1);
    early.abort(reason);
    expect(await waiting).toBe(reason);

    server.answer = streams;
    const body = outcomeOf((await fetch(server.url, { signal: late.signal })).text());
    late.abort(reason);
    expect(await body).toBe(reason);
    await until(() => server.visits.every(({ isCut }) => isCut));
  });

  it("the caller's signal aborts axios before and after its headers, with axios's error", async () => {
    const server = await dependency(hangs);
    const { axios } = await app({ defaults });
    const [early, late] = [new AbortController(), new AbortController()];
    const waiting = outcomeOf(axios.get(server.url, { signal: early.signal }));
    await until(() => server.visits.length === 1);
    early.abort();
    expect(await waiting).toBeInstanceOf(CanceledError);

    server.answer = streams;
    const { data } = await axios.get(server.url, { signal: late.signal, responseType: 'stream' });
    const body = outcomeOf(text(data));
    late.abort();
    expect(await body).toBeInstanceOf(CanceledError);
    await until(() => server.visits.every(({ isCut }) => isCut));
  });

  it('unsubscribing from an HttpService closes the connection', async () => {
    const { url, visits } = await dependency(hangs);
    const { service, totals } = await app({ defaults });
    const subscription = service.get(url).subscribe();
    await until(() => visits.length === 1);
    subscription.unsubscribe();
    await until(() => visits[0].isCut);
    expect(totals('http')).toMatchObject({ ignored: 1, failures: 0 });
  });

  it("axios's interceptors and transforms run once, and its error holds the caller's config", async () => {
    const { url } = await dependency((response) => response.writeHead(503).end('{"why":"busy"}'));
    const { axios } = await app({ defaults });
    const seen = [];
    axios.interceptors.request.use((config) => (seen.push('request'), config));
    axios.interceptors.response.use(null, (error) => (seen.push('response'), Promise.reject(error)));
    const error = await outcomeOf(axios.put(url, 1, { transformRequest: () => (seen.push('transform'), 'x') }));
    expect(seen).toEqual(['request', 'transform', 'response']);
    expect(error).toBeInstanceOf(AxiosError);
    expect(error.response.data).toEqual({ why: 'busy' });
    expect(error.response.config).toBe(error.config);
    expect([error.config.adapter, error.config.signal]).toEqual([plainAxios.defaults.adapter, undefined]);
  });

  it.each([
    ['as it is', (config) => config],
    [
      'with an adapter around ours',
      (config) => {
        const inner = plainAxios.getAdapter(config.adapter);
        return Object.assign(config, { adapter: (each) => inner(each) });
      },
    ],
  ])('a config that an interceptor sends again %s counts once for each sending', async (_how, change) => {
    const { url } = await dependency((response, { headers }) => status(headers.authorization ? 200 : 401)(response));
    const { http, totals } = await app({ defaults });
    const axios = plainAxios.create({ proxy: false });
    axios.interceptors.request.use(change);
    axios.interceptors.response.use(null, ({ config }) => (config.headers.set('authorization', 'new'), axios(config)));
    expect((await http.protect(axios).get(url)).status).toBe(200);
    expect(totals('http')).toMatchObject({ successes: 2, clientErrors: 1 });
  });
});

describe('a protected request', () => {
  it('has no default timeout, but a host that hangs still opens its circuit', async () => {
    const server = await dependency(hangs);
    const { fetch, registry } = await app();
    stopTime();
    const calls = [];
    for (let made = 0; made < 30; made++) {
      calls.push(fetch(server.url));
      await once(server.server, 'request');
    }
    await jest.advanceTimersByTimeAsync(120_000);
    expect(registry.get('http').forKey(server.host).snapshot().totals.opens).toBeGreaterThan(0);
    jest.useRealTimers();
    await until(() => server.visits.length === 30);
    for (const { response } of server.visits) response.end();
    expect((await Promise.all(calls)).every(({ ok }) => ok)).toBe(true);
  });

  it('leaves no listener on a long-lived signal', async () => {
    const { url } = await dependency();
    const { fetch, axios } = await app({ defaults: { timeout: '1m' } });
    const { signal } = new AbortController();
    await (await fetch(url, { signal })).text();
    await (await fetch(url, { signal })).body.cancel();
    await fetch(url, { signal, method: 'HEAD' });
    await axios.get(url, { signal });
    await text((await axios.get(url, { signal, responseType: 'stream' })).data);
    await until(() => getEventListeners(signal, 'abort').length === 0);
    expect(signal.aborted).toBe(false);
  });

  it('is sent as it was when fetch was called, even after a wait', async () => {
    const server = await dependency();
    const { fetch } = await app({ named: [server], api: { bulkhead: { maxConcurrent: 1, maxQueued: 5 } } });
    const [url, init] = [new URL(server.url), { method: 'POST', headers: {}, body: Buffer.alloc(1) }];
    const send = (name) => {
      url.pathname = init.headers.name = name;
      init.body.write(name);
      return fetch(url, init);
    };
    await Promise.all(['a', 'b', 'c'].map(send));
    expect(server.visits.map(({ url, headers, body }) => url + headers.name + body)).toEqual(['/aaa', '/bbb', '/ccc']);
  });

  it('is refused through axios with an error that axios has not written to', async () => {
    const { url } = await dependency();
    const { axios, fetch, registry } = await app();
    registry.get('http').forceOpen();
    const error = await outcomeOf(axios.get(url, { transformResponse: (data) => JSON.parse(data) }));
    expect(error).toBeInstanceOf(CircuitOpenError);
    expect(error.getResponse()).toEqual((await outcomeOf(fetch(url))).getResponse());
  });

  it.each([
    ['as it is', async (own) => own],
    ['inside a tracer', async (own) => (input, init) => own(input, init)],
    ['and a later app does the same', async () => (await app()).fetch],
  ])('works when the app makes it the global fetch, %s', async (_how, replace) => {
    const { url, visits } = await dependency();
    const { http, totals } = await app();
    globalThis.fetch = http.fetch;
    globalThis.fetch = await replace(http.fetch);
    await fetch(url);
    expect([totals('http').successes, visits.length]).toEqual([1, 1]);
  });

  it('gets no signal inside a call that has no deadline to abort it', async () => {
    const server = await dependency();
    const { fetch, registry } = await app({ named: [server], breakers: { job: { retry: true } } });
    globalThis.fetch = jest.fn(platformFetch);
    for (const name of ['job', 'api']) await registry.get(name).execute(() => fetch(server.url));
    expect(globalThis.fetch.mock.calls.map(([, init]) => init)).toEqual([undefined, undefined]);
  });

  it('works under openai and ky, which keep their own errors', async () => {
    const server = await dependency(status(500));
    const { fetch } = await app({ named: [server], api: { trip: { consecutiveFailures: 2 }, openFor: '1m' } });
    const openai = new OpenAI({ fetch, baseURL: server.url, apiKey: 'test', maxRetries: 0 });
    await expect(openai.models.list()).rejects.toThrow(OpenAI.InternalServerError);
    await expect(ky.post(server.url, { fetch, json: 1 })).rejects.toMatchObject({ name: 'HTTPError' });
    expect((await outcomeOf(openai.models.list())).cause).toBeInstanceOf(CircuitOpenError);
    expect(server.visits.map(({ body }) => body)).toEqual(['', '1']);
  });
});
