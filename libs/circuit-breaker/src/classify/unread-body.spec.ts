import { PassThrough } from 'node:stream';
import { describe, expect, it } from '@jest/globals';
import { discard, hasUnreadBody, sharesBody, statusOfAnswer } from './unread-body.js';

/** As `undici.request` resolves. */
const undici = (more = {}) => ({
  statusCode: 503,
  headers: {},
  body: Object.assign(new PassThrough(), { dump() {} }, more),
});
const carrying = (fields: object) => Object.assign(new Error('x'), fields);

it.each([
  ['a Response', new Response('', { status: 503 }), 503, true],
  ["undici's answer", undici(), 503, true],
  ['one whose status is text', { ...undici(), statusCode: '503' }, undefined, false],
  ['one without a body', { statusCode: 503, headers: {} }, undefined, false],
  ['one without headers', { ...undici(), headers: undefined }, undefined, false],
  ['a record whose status is text', { status: 'down', ok: false, headers: new Map() }, undefined, false],
  ['a record whose headers are null', { status: 503, ok: false, headers: null }, undefined, false],
  ["axios's answer with a Node stream", { data: new PassThrough() }, undefined, true],
  ["axios's answer with a web stream", { data: new ReadableStream() }, undefined, true],
  ["axios's answer with JSON", { data: { pipe: 'copper' } }, undefined, false],
  ['null', null, undefined, false],
])('knows the status of an answer, and whether it is still to be read: %s', (_what, value, status, isUnread) => {
  expect([statusOfAnswer(value), hasUnreadBody(value)]).toEqual([status, isUnread]);
});

it("knows a fallback's value that hands the body on", () => {
  const answer = new Response('body');
  const shares = (value: unknown) => sharesBody(value, answer);
  expect([answer, answer.body, new Response(answer.body), carrying({ cause: answer })].map(shares)).not.toContain(
    false,
  );
  expect([new Response('other'), new Error('x'), 'spare', undefined, null].map(shares)).not.toContain(true);
  expect(sharesBody(undefined, new Error('no body'))).toBe(false);
});

describe('discard', () => {
  it.each([
    ["undici's answer", (answer) => answer],
    ['the cause of an error', (answer) => carrying({ cause: answer })],
    ['the response of an error', (answer) => carrying({ response: answer })],
    ["the stream in axios's answer", ({ body }) => ({ status: 503, headers: new Map(), config: {}, data: body })],
    ['the answer of node:http', ({ body }) => Object.assign(body, { statusCode: 503, headers: {}, rawHeaders: [] })],
    ["the response beside openapi-fetch's error", (answer) => ({ error: undefined, response: answer })],
    ["the stream in axios's error", (answer) => carrying({ response: { data: answer.body } })],
  ])('frees the connection of %s', (_what, wrap) => {
    const answer = undici();
    discard(wrap(answer));
    expect(answer.body.destroyed).toBe(true);
  });

  it.each([
    ['is flowing', () => undici({ readableFlowing: true })],
    ['has been used', () => undici({ bodyUsed: true })],
    ['has a reader', () => undici({ locked: true })],
  ])('leaves alone a body that %s', (_how, make) => {
    const answer = make();
    discard(answer);
    expect(answer.body.destroyed).toBe(false);
  });

  it('swallows the error with which undici answers', () => {
    const answer = undici();
    discard(answer);
    expect(() => answer.body.emit('error', new Error('aborted'))).not.toThrow();
  });

  it('leaves alone a stream in a value that is neither an answer nor an error', () => {
    const data = new PassThrough();
    discard({ data });
    expect(data.destroyed).toBe(false);
  });
});
