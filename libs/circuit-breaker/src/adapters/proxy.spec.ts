import { describe, expect, it } from '@jest/globals';
import { EventEmitter } from 'node:events';
import { CircuitBreakerSetupError, CircuitOpenError } from 'nestjs-firebreak';
import OpenAI from 'openai';
import { firstValueFrom, isObservable, of } from 'rxjs';
import { dependency } from '../../../../test/http/support.js';
import { breakerWith, outcomeOf } from '../../../../test/support/calls.js';

class Sdk extends EventEmitter {
  #region = 'eu';
  calls = 0;

  get region() {
    return this.#region;
  }

  set region(region) {
    this.#region = region;
  }

  async get(id: string) {
    this.calls++;
    if (id === 'broken') throw new Error('down');
    return `${id} in ${this.#region}`;
  }

  twice(id: string) {
    return Promise.all([this.get(id), this.get(id)]);
  }

  watch() {
    return of(this.#region);
  }

  /** Like the lists of Stripe and OpenAI, which can be awaited or iterated. */
  list() {
    return Object.assign(Promise.resolve(['page']), { next() {}, [Symbol.asyncIterator]() {} });
  }

  transaction(body: () => unknown) {
    return Promise.resolve(body());
  }

  legacy(callback: () => void) {
    callback();
  }

  describe() {
    return this.#region;
  }
}

function proxied(options = {}) {
  const [breaker, sdk] = [breakerWith({ trip: { consecutiveFailures: 1 } }), new Sdk()];
  const methods = ['get', 'twice', 'watch', 'list', 'transaction', 'legacy'];
  return { breaker, sdk, proxy: breaker.proxy(sdk, { methods, ...options }) };
}

describe('proxy', () => {
  it('puts the listed methods behind one circuit, and leaves the client itself as it was', async () => {
    const { sdk, proxy } = proxied();
    const { get } = proxy;
    expect([await get('a'), get.name, get.length]).toEqual(['a in eu', 'get', 1]);
    await outcomeOf(proxy.get('broken'));
    expect(await outcomeOf(proxy.twice('a'))).toBeInstanceOf(CircuitOpenError);
    expect(await outcomeOf(firstValueFrom(proxy.watch()))).toBeInstanceOf(CircuitOpenError);
    expect([proxy.describe(), await sdk.get('b'), sdk.calls]).toEqual(['eu', 'b in eu', 3]);
  });

  it("is the client in all else: its class, fields, accessors and methods' identity", () => {
    const { sdk, proxy } = proxied();
    proxy.region = 'us';
    expect([proxy instanceof Sdk, proxy.constructor, proxy.region, sdk.region]).toEqual([true, Sdk, 'us', 'us']);
    expect(Object.keys(proxy)).toEqual(Object.keys(sdk));
    expect(proxy.describe).toBe(proxy.describe);
  });

  it('stays in a chain of calls', () => {
    const { proxy } = proxied();
    expect(proxy.on('error', () => {}) === proxy).toBe(true);
  });

  it('counts a method that uses others as one call', async () => {
    const { breaker, proxy } = proxied();
    await proxy.twice('a');
    expect(breaker.snapshot().totals.successes).toBe(1);
  });

  it('keeps an Observable an Observable, and a Promise a Promise, also one that can be iterated', async () => {
    const { proxy } = proxied();
    for (let call = 0; call < 2; call++) {
      expect(isObservable(proxy.watch())).toBe(true);
      expect(await proxy.list()).toEqual(['page']);
    }
  });

  it("gives OpenAI's answers and pages once they are awaited, and leaves the extras to execute()", async () => {
    const headers = { 'content-type': 'application/json', 'x-request-id': 'r1' };
    const { url } = await dependency((response) => response.writeHead(200, headers).end('{"data":[{"id":"m"}]}'));
    const [breaker, { models }] = [breakerWith(), new OpenAI({ baseURL: url, apiKey: 'none', maxRetries: 0 })];
    const ids = [];
    for await (const { id } of await breaker.proxy(models, { methods: ['list'] }).list()) ids.push(id);
    const { request_id } = await breaker.execute(({ signal }) => models.list({ signal }).withResponse());
    expect([ids, request_id, breaker.snapshot().totals.successes]).toEqual([['m'], 'r1', 2]);
  });

  it('takes call options and a key', async () => {
    const { sdk, proxy } = proxied({ key: (id) => id, retry: false });
    await outcomeOf(proxy.get('broken'));
    await outcomeOf(proxy.get('broken'));
    expect([await proxy.get('a'), sdk.calls]).toEqual(['a in eu', 2]);
  });

  it.each([
    ['frozen', (client) => Object.freeze(client)],
    ['locked in part', (client) => Object.defineProperty(client, 'get', { writable: false, configurable: false })],
    ['a function, as axios is', (client) => Object.assign(() => {}, client)],
  ])('protects a client that is %s', async (_what, shape) => {
    const breaker = breakerWith();
    expect(await breaker.proxy(shape({ get: async () => 'ok' }), { methods: ['get'] }).get()).toBe('ok');
    expect(breaker.snapshot().totals.successes).toBe(1);
  });

  it('throws at every call of a method that answers by callback, but takes a function as an argument', async () => {
    const { breaker, proxy } = proxied();
    for (let call = 0; call < 2; call++) expect(() => proxy.legacy(() => {})).toThrow(/legacy.* through a callback/);
    expect(await proxy.transaction(() => 'committed')).toBe('committed');
    expect(breaker.state).toBe('closed');
  });

  it.each([
    [undefined, { methods: ['get'] }, /the client is undefined/],
    [new Sdk(), undefined, /methods is undefined: expected a list/],
    [new Sdk(), { methods: [] }, /expected a list of method names/],
    [new Sdk(), { methods: ['gte'] }, /the client's .gte. is undefined: expected a function/],
    [new Sdk(), { methods: ['get'], timout: 5 }, /timeout/],
  ])('refuses a faulty set-up (%#)', (client, options, message) => {
    const proxy = () => breakerWith().proxy(client, options);
    expect(proxy).toThrow(CircuitBreakerSetupError);
    expect(proxy).toThrow(message);
  });
});
