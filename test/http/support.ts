import { jest } from '@jest/globals';
import { HttpModule, HttpService } from '@nestjs/axios';
import axios from 'axios';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { boot, closedAfterTest, registryOf, root } from '../nest/support.js';
import { stoppedUrl } from '../support/loopback.js';

export const status =
  (code: number, headers = {}) =>
  (response) =>
    response.writeHead(code, headers).end(`is ${code}`);
export const hangs = () => {};
export const streams = (response) =>
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: {"choices":[]}\n\n');

/** A server on loopback that notes what it gets. `answer` may be replaced. */
export async function dependency(answer: (response, visit) => unknown = status(200)) {
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const visit = { method, url, headers, response, body: '', isCut: false };
    response.on('close', () => (visit.isCut = !response.writableEnded));
    visit.body = await text(request).catch(() => '');
    self.visits.push(visit);
    self.answer(response, visit);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  const close = () => server.close().closeAllConnections();
  const self = { host, url: `http://${host}`, visits: [], answer, server, close };
  return closedAfterTest(self);
}

/** A dependency that refuses connections. */
export async function stopped() {
  const url = await stoppedUrl();
  return { host: new URL(url).host, url };
}

/** Until the test ends, time limits run out only by `jest.advanceTimersByTimeAsync()`. Sockets stay real. */
export function stopTime() {
  jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', 'setImmediate', 'clearImmediate'] });
  closedAfterTest({ close: () => jest.useRealTimers() });
}

/** An app with the module. The servers in `named` belong to the breaker `api`, which has the options `api`. */
export async function app({ named = [], api = {}, breakers = {}, defaults = {}, logger = false, ...options } = {}) {
  const hosts = Object.fromEntries(named.map(({ host }) => [host, 'api']));
  const module = await boot({
    imports: [
      root({ defaults, logger, breakers: { api, ...breakers } }),
      CircuitBreakerHttpModule.forRoot({ hosts, ...options }),
      HttpModule.register({ proxy: false }),
    ],
  });
  const http = module.get(CircuitBreakerHttp);
  const registry = registryOf(module);
  const totals = (name = 'api') => registry.get(name).snapshot().totals;
  const instance = http.protect(axios.create({ proxy: false }));
  return { module, http, registry, totals, fetch: http.fetch, axios: instance, service: module.get(HttpService) };
}

const withAxios =
  (adapter) =>
  async (app, url, { body, ...init } = {}) => {
    const answer = await app.axios({ url, adapter, data: body, validateStatus: null, ...init });
    return { status: answer.status, body: answer.data };
  };

async function read(answer: Promise<Response>) {
  const response = await answer;
  return { status: response.status, body: await response.text() };
}

/** The ways to send a request, each of which resolves to its status and body. */
export const CLIENTS = [
  ['fetch', (app, url, init) => read(app.fetch(url, { duplex: 'half', ...init }))],
  ['fetch with a Request', (app, url, init) => read(app.fetch(new Request(url, { duplex: 'half', ...init })))],
  ['axios', withAxios('http')],
  ["axios's fetch adapter", withAxios('fetch')],
] as const;
