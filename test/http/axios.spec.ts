import { describe, expect, it, jest } from '@jest/globals';
import { HttpModule, HttpService } from '@nestjs/axios';
import { ConsoleLogger, Controller, Get } from '@nestjs/common';
import plainAxios from 'axios';
import axiosRetry from 'axios-retry';
import { CallTimeoutError, CircuitOpenError } from 'nestjs-firebreak';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { createRequire } from 'node:module';
import { format, inspect } from 'node:util';
import { closedAfterTest, root, serve } from '../nest/support.js';
import { outcomeOf } from '../support/calls.js';
import { app, dependency, hangs, status } from './support.js';

const cut = (response) => response.destroy();

describe('our errors, through axios', () => {
  it.each([
    ['get', 'network errors', cut, 200],
    ['post', 'network errors', cut, 200],
    ['get', '503s', status(503), 200],
    ['post', '503s', status(503), 503],
  ])('are retried by axios-retry for a %s as the %s before them are', async (method, _what, answer, expected) => {
    const server = await dependency(answer);
    const { axios, registry } = await app({ named: [server] });
    const onRetry = () => void registry.get('api').reset();
    axiosRetry(axios, { retryDelay: () => 0, onRetry });
    await outcomeOf(axios.get(server.url, { 'axios-retry': { retries: 0 } }));
    server.answer = status(200);
    registry.get('api').forceOpen();
    expect((await outcomeOf(axios({ url: server.url, method }))).status).toBe(expected);
  });

  it('do not make axios-retry repeat a POST that timed out', async () => {
    const server = await dependency(cut);
    const { axios } = await app({ named: [server], api: { timeout: 50 } });
    const retried = [];
    await outcomeOf(axios.get(server.url));
    axiosRetry(axios, { onRetry: (count) => void retried.push(count) });
    server.answer = hangs;
    await expect(axios.post(server.url)).rejects.toThrow(CallTimeoutError);
    expect(retried).toEqual([]);
  });

  it("have each request's own config and an answer, when one deadline ends them all", async () => {
    const { url } = await dependency(hangs);
    const { axios, registry } = await app({ api: { deadline: 50 } });
    const seen = [];
    axios.interceptors.response.use(null, ({ config, response: { status, data, headers } }) => {
      seen.push([config.url, status, data.code, headers.get('retry-after')]);
    });
    let both;
    await outcomeOf(registry.get('api').execute(() => (both = Promise.all([axios(`${url}/a`), axios(`${url}/b`)]))));
    await both;
    expect(seen.sort()).toEqual(['a', 'b'].map((path) => [`${url}/${path}`, 504, 'CALL_TIMEOUT', undefined]));
  });

  it('print no credentials', async () => {
    const { host } = await dependency();
    const { axios, registry } = await app();
    registry.get('http').forceOpen();
    const config = { headers: { authorization: 'secret' }, params: { key: 'secret' } };
    const error = await outcomeOf(axios.post(`http://user:secret@${host}`, 'secret', config));
    expect(error).toBeInstanceOf(CircuitOpenError);
    expect([error.config.headers.authorization, error.response.config]).toEqual(['secret', error.config]);
    // axios 1.6 adds to the stack, and does not expect that to throw.
    expect((error.stack += '!')).toMatch(/^CircuitOpenError: .*!$/s);
    expect(error.response.headers['retry-after']).toMatch(/^\d+$/);
    const logged = new ConsoleLogger({ depth: 9, showHidden: true })['stringifyMessage'](error, 'error');
    for (const text of [inspect(error, { depth: 9 }), format('%o', error), JSON.stringify(error), logged]) {
      expect(text).toContain('CIRCUIT_OPEN');
      expect(text).not.toContain('secret');
    }
  });

  it.each([
    ['a plain HttpModule', () => HttpModule, cut],
    ['register()', () => HttpModule.register({}), cut],
    ['register(), after answers', () => HttpModule.register({}), status(500)],
  ])("reach Nest's filters and clients from %s as they do from fetch", async (_name, httpModule, answer) => {
    const { url } = await dependency(answer);
    const bodies = [];
    const note = (error) => (bodies.push(JSON.stringify(error.response)), Promise.reject(error));
    @Controller()
    class Routes {
      constructor(
        readonly service: HttpService,
        readonly http: CircuitBreakerHttp,
      ) {}
      @Get('axios') axios() {
        return this.service.axiosRef.get(url, { proxy: false }).catch(note);
      }
      @Get('fetch') fetch() {
        return this.http.fetch(url).catch(note);
      }
    }
    const imports = [root(), httpModule(), CircuitBreakerHttpModule];
    const { request, registry } = await serve({ imports, controllers: [Routes] }, undefined, (app) =>
      app.useLogger(false),
    );
    await request('/axios').then((response) => response.text());
    registry.get('http').forceOpen();
    const read = async (response) => [response.status, response.headers.get('retry-after'), await response.text()];
    const [viaAxios, viaFetch] = [await request('/axios').then(read), await request('/fetch').then(read)];
    expect(viaAxios).toEqual(viaFetch);
    expect(bodies.slice(-2)).toEqual([viaFetch[2], viaFetch[2]]);
  });
});

describe('an instance of another copy of axios', () => {
  const other = createRequire(import.meta.url)('axios');

  it.each([
    ['the http adapter', () => other.create({ proxy: false })],
    ['the fetch adapter', () => other.create({ adapter: 'fetch' })],
    ['new Axios()', () => new other.Axios({ ...other.defaults, proxy: false })],
  ])('sends the same request with %s, and keeps its own errors', async (_what, create) => {
    const { url, visits } = await dependency((response) => response.writeHead(500).end('"{}"'));
    const { http, totals } = await app();
    const errors = [];
    for (const instance of [create(), http.protect(create())])
      errors.push(await outcomeOf(instance.put(url, { a: 1 }, { params: { b: 2 }, headers: { 'x-c': '3' } })));
    const [plain, guarded] = visits.map(({ url, response, body }) => [url, response.req.rawHeaders, body]);
    expect(guarded).toEqual(plain);
    expect(other.AxiosError).not.toBe(plainAxios.AxiosError);
    expect(errors[1]).toBeInstanceOf(other.AxiosError);
    expect([errors[1].response.data, errors[1].config]).toEqual([errors[0].response.data, errors[0].config]);
    expect(totals('http').failures).toBe(1);
  });
});

// The installed checks try a real 0.x.
it.each([
  ['1.5.1', true],
  ['1.6.0', false],
  ['1.10.0', false],
])('takes axios %s for too old: %s', async (version, isTooOld) => {
  const [{ url }, { http, axios }] = [await dependency(), await app()];
  const replaced = jest.replaceProperty(plainAxios, 'VERSION', version);
  closedAfterTest({ close: () => replaced.restore() });
  const outcomes = [axios.get(url), (async () => void http.protect(plainAxios))()].map(outcomeOf);
  const refusals = (await Promise.all(outcomes)).map((outcome) => /needs axios 1\.6 or later/.test(outcome?.message));
  expect(refusals).toEqual([isTooOld, isTooOld]);
});
