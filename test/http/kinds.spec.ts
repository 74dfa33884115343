import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { HttpCall } from '../../libs/circuit-breaker/src/http/http-call.js';
import { pathOf } from '../../libs/circuit-breaker/src/http/outbound-request.js';
import { kindOf } from '../../libs/circuit-breaker/src/http/request-kind.js';
import { outcomeOf } from '../support/calls.js';
import { app, CLIENTS, dependency, status, stopped } from './support.js';

afterEach(() => void jest.restoreAllMocks());

/** What the circuit is told of the request that `send` makes, and how that request ended. */
async function callOf(send) {
  const start = jest.spyOn(HttpCall.prototype, 'start');
  const outcome = await outcomeOf(send());
  return Object.assign(start.mock.contexts.at(-1), { outcome });
}

describe('a kind', () => {
  it.each('v1 v1beta1 oauth2 payment_intents getUser chat.postMessage users.list _search Messages'.split(' '))(
    'keeps the word %s',
    (word) => expect(kindOf('get', `/api/${word}/`)).toBe(`GET /api/${word}`),
  );

  it.each([
    ...['42', 'user123', 'order-5', '3f2504e0-4f89-11d3-9a0c-0305e82c3301', 'd41d8cd98f00b204e9800998ecf8427e'],
    ...['bot123456:ABC-DEFghIkl', 'T024BE7LD', 'kQzXwPbnRtYvLmCaHsJdUeFg', 'qwhdkzuebfmalxpwoeirutyv', 'cus_NffrFeUf'],
    ...['ann@example.com', 'ann.smith', 'report.pdf', 'data.parquet', 'caf%C3%A9', 'café', 'a b', 'a\n', '<b>'],
  ])('takes out %j', (id) => expect(kindOf('GET', `/a/${id}/b`)).toBe('GET /a/:id/b'));

  it('is the same for a path however many others have come between', () => {
    const words = Array.from({ length: 3000 }, (_, index) => index.toString(26).replace(/\d/g, (n) => 'qrstuvwxyz'[n]));
    const expected = words.map((word) => `PUT /${word}/:id`);
    for (const id of ['7', 'a.b']) expect(words.map((word) => kindOf('put', `/${word}/${id}`))).toEqual(expected);
  });

  it('has no login, query or fragment, and a bounded length', () => {
    expect(kindOf('GET', pathOf('https://ann:secret@example.com?next=//a/b#c/d'))).toBe('GET /');
    expect(kindOf('x'.repeat(1e4), '/word'.repeat(1e4))).toBe(`OTHER ${'/word'.repeat(8)}`);
  });
});

describe.each(CLIENTS)('%s', (_name, send) => {
  it('tells the kind and the credentials of a request', async () => {
    const [{ url }, made] = [await dependency(), await app()];
    const call = (query, headers = {}) => callOf(() => send(made, `${url}/products/7/reviews${query}`, { headers }));
    const hash = async (query, headers) => (await call(query, headers)).credentials();
    const signed = (signature) => ({ authorization: `AWS4-HMAC-SHA256 Credential=A/1, Signature=${signature}` });
    expect((await call('?a=b')).kind).toBe('GET /products/:id/reviews');
    expect(await hash('?page_token=1', { 'idempotency-key': '1' })).toBeUndefined();
    expect(await hash('?page=1', signed(1))).toBe(await hash('?page=2', signed(2)));
    const hashes = [await hash('?api_key=a'), await hash('?api_key=b')];
    for (const name of ['Authorization', 'X-Api-Key', 'cookie', 'Stripe-Account', 'X-Tenant-Id'])
      for (const value of 'ab') hashes.push(await hash('', { [name]: value }));
    expect([...new Set(hashes)]).toEqual(Array(12).fill(expect.stringMatching(/^[\w-]{12}$/)));
  });

  it('blames a network error on another host only after a redirect to one', async () => {
    const [dead, made] = [await stopped(), await app()];
    const { url } = await dependency((response, visit) => {
      if (visit.url === '/cut') response.destroy();
      else status(302, { location: visit.url === '/away' ? dead.url : '/cut' })(response);
    });
    const hints = [];
    for (const address of [`${url}/away`, `${url}/here`, `${url}/cut`, dead.url]) {
      const call = await callOf(() => send(made, address));
      hints.push(call.wasRedirected(call.outcome));
    }
    expect(hints).toEqual([true, false, false, false]);
  });
});

it("axios's baseURL, auth and params count towards the kind and the credentials", async () => {
  const [{ url, host }, { axios }] = [await dependency(), await app()];
  const call = (config) => callOf(() => axios({ baseURL: `${url}/v1/`, url: '/users/7', ...config }));
  expect((await call({})).kind).toBe('GET /v1/users/:id');
  const hashes = new Set([undefined]);
  for (const key of 'ab') {
    const configs = [{ auth: { username: key } }, { params: { key } }, { url: `?token=${key}` }];
    for (const config of [...configs, { baseURL: `http://${key}@${host}` }])
      hashes.add((await call(config)).credentials());
  }
  expect(hashes.size).toBe(9);
});

it('fetch sends headers that can be read only once, after the breaker has read them', async () => {
  const server = await dependency();
  const { fetch } = await app({ named: [server], api: { retry: { attempts: 2 } } });
  await fetch(server.url, { method: 'POST', headers: new Map([['x-api-key', 'a']]).entries() });
  expect(server.visits[0].headers['x-api-key']).toBe('a');
});
