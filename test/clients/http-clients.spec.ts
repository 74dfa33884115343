import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import axios from 'axios';
import got from 'got';
import ky from 'ky';
import { get as httpGet } from 'node:http';
import OpenAI from 'openai';
import createClient from 'openapi-fetch';
import { request } from 'undici';
import { breakerWith } from '../support/calls.js';
import { startLoopback, stoppedUrl, type Loopback } from '../support/loopback.js';
import { kindOf, retryAfterMsOf } from './kind-of.js';
import { shareErrorsWithNode } from './node-errors.js';

shareErrorsWithNode();

const openai = (url: string, options = {}) =>
  new OpenAI({ apiKey: 'none', baseURL: new URL(url).origin, maxRetries: 0 }).get(url, options);
const nodeGet = (url: string) => new Promise((resolve, reject) => httpGet(url, resolve).on('error', reject));
const once = { retry: { limit: 0 } };

const CLIENTS: Record<string, (url: string) => Promise<unknown>> = {
  fetch: (url) => fetch(url),
  undici: (url) => request(url),
  'node:http': nodeGet,
  axios: (url) => axios.get(url, { proxy: false }),
  'axios with validateStatus': (url) => axios.get(url, { proxy: false, validateStatus: () => true }),
  got: (url) => got(url, once),
  'got without throwHttpErrors': (url) => got(url, { ...once, throwHttpErrors: false }),
  ky: (url) => ky(url, once),
  'openapi-fetch': (url) => createClient().GET(url, { parseAs: 'text' }),
  openai,
};

let server: Loopback;
beforeEach(async () => void (server = await startLoopback()));
afterEach(() => server.close());

describe.each(Object.entries(CLIENTS))('%s', (_name, get) => {
  it.each([
    ['success', ['200']],
    ['client-error', ['400', '403', '404', '409?retry-after=2']],
    ['failure', ['408', '429', '500', '503', '403?retry-after=2', 'reset']],
  ])('ends as %s for %j', async (kind, paths) => {
    for (const path of paths) expect([path, await kindOf(() => get(`${server.url}/${path}`))]).toEqual([path, kind]);
  });

  it('fails when the connection is refused', async () => {
    const url = await stoppedUrl();
    expect(await kindOf(() => get(url))).toBe('failure');
  });

  it.each(['429?retry-after=2', '429?retry-after-ms=2000', '403?retry-after=2'])('waits 2 s after %s', async (path) => {
    expect(await retryAfterMsOf(get(`${server.url}/${path}`))).toBe(2000);
  });
});

it.each(['fetch', 'axios', 'got', 'got without throwHttpErrors', 'ky'])(
  '%s fails when a redirect leads to a dead server',
  async (name) => {
    for (const location of [await stoppedUrl(), '/reset']) {
      expect(await kindOf(() => CLIENTS[name]!(`${server.url}/302?location=${location}`))).toBe('failure');
    }
  },
);

it.each<[string, (url: string) => Promise<unknown>]>([
  ['fetch', async (url) => (await fetch(url)).text()],
  ['undici', async (url) => (await request(url)).body.text()],
  ['axios', CLIENTS.axios!],
  ['got', CLIENTS.got!],
  ['openai', openai],
])('%s fails when the connection is lost inside the body', async (_name, read) => {
  expect(await kindOf(() => read(`${server.url}/200/cut`))).toBe('failure');
});

it.each<[string, (url: string) => Promise<unknown>]>([
  ['got', (url) => got(url, { ...once, timeout: { request: 20 } })],
  ["got's signal", (url) => got(url, { ...once, signal: AbortSignal.timeout(20) })],
  ['ky', (url) => ky(url, { ...once, timeout: 20 })],
  ['openai', (url) => openai(url, { timeout: 20 })],
])('knows the timeout of %s', async (_name, get) => {
  expect(await kindOf(() => get(`${server.url}/hang`))).toBe('timeout');
});

it.each<[string, (url: string, signal: AbortSignal) => Promise<unknown>]>([
  ['got', (url, signal) => got(url, { ...once, signal })],
  ['ky', (url, signal) => ky(url, { ...once, signal })],
  ['openai', (url, signal) => openai(url, { signal })],
])("knows a caller's abort through %s", async (_name, get) => {
  const caller = new AbortController();
  void server.nextVisit().then(() => caller.abort());
  expect(await kindOf(() => get(`${server.url}/hang`, caller.signal))).toBe('cancelled');
});

it.each<[string, (url: string) => Promise<unknown>]>([
  ['a malformed URL to fetch', () => fetch('not a url')],
  ['a malformed URL to got', () => got('not a url')],
  ['a bad header to fetch', (url) => fetch(url, { headers: { name: 'Łukasz' } })],
  ['a bad header to undici', (url) => request(url, { headers: { name: 'two\nlines' } })],
  ['a bad header to got', (url) => got(url, { ...once, headers: { name: 'two\nlines' } })],
])('blames the method for %s', async (_what, get) => {
  expect(await kindOf(() => get(`${server.url}/200`))).toBe('bug');
});

it("does not blame the method for parsing a gateway's error page as JSON", async () => {
  expect(await kindOf(async () => (await fetch(`${server.url}/502`)).json())).toBe('unknown-error');
});

it.each<[string, (url: string) => Promise<unknown>]>([
  ['node:http', nodeGet],
  ['axios', (url) => axios.get(url, { proxy: false, validateStatus: () => true, responseType: 'stream' })],
])('releases the streams that %s resolved to when a retry or a fallback replaces them', async (_name, get) => {
  const breaker = breakerWith({ retry: { delay: 0 } });
  expect(await breaker.execute(() => get(`${server.url}/503/open`), { fallback: () => 'spare' })).toBe('spare');
  expect(await Promise.all(server.visits.map(({ closed }) => closed))).toHaveLength(3);
});
