import { describe, expect, it } from '@jest/globals';
import { Agent } from 'node:http';
import { PassThrough, Readable } from 'node:stream';
import { runInNewContext } from 'node:vm';
import { of } from 'rxjs';
import ts from 'typescript';
import { copyOf } from './copy.js';

describe('a copy of an answer', () => {
  it('shares no mutable part with the original', () => {
    const original = { at: new Date(5), byId: new Map([[1, { n: 1 }]]), tags: new Set(['a']), raw: Buffer.from('ab') };
    const { value } = copyOf(original);
    original.at.setTime(6);
    original.byId.get(1).n++;
    original.tags.clear();
    original.raw.fill(0);
    expect(value).toEqual({
      at: new Date(5),
      byId: new Map([[1, { n: 1 }]]),
      tags: new Set(['a']),
      raw: Buffer.from('ab'),
    });
  });

  it('keeps classes, cycles and objects without a prototype', () => {
    class User {
      self = this;
      bare = Object.assign(Object.create(null), { nothing: null });
    }
    const user = new User();
    const { value } = copyOf(user);
    expect(value).toBeInstanceOf(User);
    expect(value).not.toBe(user);
    expect(value.self).toBe(value);
    expect(value.bare).not.toBe(user.bare);
    expect(value.bare.nothing).toBeNull();
  });

  it('keeps the class of an error, and of a subclass of Array, Map or Date', () => {
    class Rows extends Array {}
    class Missing extends Error {}
    class Index extends Map {
      field = 'id';
    }
    class Day extends Date {}
    const original = [Rows.of({ n: 1 }), new Missing('gone'), new Index([[1, 2]]), new Day(5)];
    const { value } = copyOf(original);
    expect(value).toStrictEqual(original);
    expect(value.map((each) => each.constructor)).toEqual([Rows, Missing, Index, Day]);
    expect(value[0][0]).not.toBe(original[0][0]);
    expect(value[2].field).toBe('id');
  });

  it('keeps a date and a map from another realm working', () => {
    const { value } = copyOf(runInNewContext('({ at: new Date(5), byId: new Map([[1, 2]]) })'));
    expect([value.at.getTime(), value.byId.get(1)]).toEqual([5, 2]);
  });

  it('inherits nothing from a "__proto__" key in parsed JSON', () => {
    expect(copyOf(JSON.parse('{ "__proto__": { "isAdmin": true } }')).value.isAdmin).toBeUndefined();
  });

  it('keeps a URL working', () => {
    expect(copyOf(new URL('http://shop.test/a')).value.pathname).toBe('/a');
  });

  it.each(['ES2021', 'ES2022'])('keeps an instance with #fields working, compiled for %s', (target) => {
    const source = 'class Money { #cents = 5; get cents() { return this.#cents; } } class Price extends Money {}';
    const Price = new Function(`${ts.transpile(source, { target: ts.ScriptTarget[target] })}; return Price`)();
    for (let time = 0; time < 2; time++) expect(copyOf([new Price()]).value[0].cents).toBe(5);
  });

  it.each([
    ['a Response', () => new Response('body')],
    ['a Node stream', () => Readable.from(['a'])],
    ['a web stream', () => new ReadableStream()],
    ['an Observable', () => of(1)],
    ['a StreamableFile', () => ({ getStream() {} })],
    ['an async generator', async function* () {}],
    ['an iterator', () => [1].values()],
  ])('is not made of %s, however deep it lies', (_what, make) => {
    expect(copyOf(make())).toBeUndefined();
    expect(copyOf({ list: [make(), { more: 1 }] })).toBeUndefined();
  });

  it.each([
    { pipe: 'copper', getStream: 'no' },
    { next: '/page/2', [Symbol.iterator]: Array.prototype.values },
    { next() {} },
    { data: 1, request: { id: 1 }, config: { retries: [1] } },
  ])('is made of %o, which only looks like a stream or a response', (original) => {
    const { value } = copyOf(original);
    expect(Object.entries(value)).toEqual(Object.entries(original));
    expect(value).not.toBe(original);
    if ('config' in original) expect(value.config.retries).not.toBe(original.config.retries);
  });

  it("is made of an axios response, without its request, and leaves its agent's sockets alone", () => {
    const httpAgent = Object.assign(new Agent(), { freeSockets: { host: [new PassThrough()] } });
    const config = { url: '/a', httpAgent };
    const response = { data: [1], status: 200, statusText: 'OK', headers: {}, config, request: new PassThrough() };
    const { value } = copyOf(response);
    expect(value).toEqual({ ...response, request: null });
    expect(value.data).not.toBe(response.data);
    expect(value.config).not.toBe(config);
    expect(copyOf({ ...response, data: new PassThrough() })).toBeUndefined();
  });
});
