import { describe, expect, it, jest } from '@jest/globals';
import { httpError, useFakeTimers } from '../../../../test/support/ways.js';
import { hintsOf } from './failure-hints.js';

useFakeTimers();

const wrapped = (cause: unknown) => new Error('wrapped', { cause });
const grpc = (code: number, details = '', pushback?: string) => ({
  code,
  details,
  metadata: { get: (key: string) => (key === 'grpc-retry-pushback-ms' && pushback !== undefined ? [pushback] : []) },
});

describe('the wait that a failure asks for', () => {
  it.each([
    ['0', 0],
    [' 12 ', 12_000],
    ['1.25', 1250],
    ['Sun, 06 Nov 1994 08:49:37 GMT', 7000],
    ['Sunday, 06-Nov-94 08:49:37 GMT', 7000],
    ['Sun Nov  6 08:49:37 1994', 7000],
    ['Sun, 06 Nov 1994 08:00:00 GMT', 0],
    ['-5', undefined],
    ['5 May', undefined],
    ['5s', undefined],
    ['soon', undefined],
    ['', undefined],
  ])('is read from Retry-After: %j as %s ms', (text, ms) => {
    jest.setSystemTime(Date.UTC(1994, 10, 6, 8, 49, 30));
    expect(hintsOf(httpError(429, { 'retry-after': text })).retryAfterMs).toBe(ms);
  });

  it.each([
    ['1800000002', 2000],
    ['1800000002500', 2500],
    ['1799999990', 0],
    ['86400', 86_400_000],
  ])('is read from a Retry-After that may be a Unix time: %j as %s ms', (text, ms) => {
    jest.setSystemTime(1_800_000_000_000);
    expect(hintsOf(httpError(429, { 'retry-after': text })).retryAfterMs).toBe(ms);
  });

  it.each([
    ['a Response', new Response('', { status: 503, headers: { 'retry-after': '2' } }), 2000],
    ["AWS's raw response", { $response: { headers: { 'retry-after': '2' } } }, 2000],
    ['a header in capitals', { headers: { 'Retry-After': 2 } }, 2000],
    ['a cause', wrapped(httpError(503, { 'retry-after': '2' })), 2000],
    ["a remote breaker's refusal", { retryAfterMs: 2000 }, 2000],
    ['one that is about to probe', { retryAfterMs: 0 }, 0],
    ['no negative time', { retryAfterMs: -1 }, undefined],
    ['no text in place of a time', { retryAfterMs: '2000' }, undefined],
    ["gRPC's pushback", grpc(8, '', '250'), 250],
    ['a negative pushback, which forbids a retry', grpc(8, '', '-1'), Infinity],
    ['a malformed one, which does too', grpc(8, '', '1s'), Infinity],
    ["Connect's pushback", { ...grpc(14), metadata: new Headers({ 'grpc-retry-pushback-ms': '2000' }) }, 2000],
    ["Connect's Retry-After", { ...grpc(8), metadata: new Headers({ 'retry-after': '2' }) }, 2000],
    [
      'retry-after-ms, before the coarser header',
      httpError(429, { 'retry-after-ms': '1500', 'retry-after': '2' }),
      1500,
    ],
    ['the coarser one, if that is malformed', httpError(429, { 'retry-after-ms': 'soon', 'retry-after': '2' }), 2000],
    ["Azure's header", httpError(429, { 'x-ms-retry-after-ms': '15' }), 15],
    ['no gRPC error without one', grpc(8), undefined],
  ])('is read from %s', (_where, failure, ms) => {
    expect(hintsOf(failure).retryAfterMs).toBe(ms);
  });
});

it.each([
  ['a 503', httpError(503), true],
  ['a 500', httpError(500), false],
  ['a 500 that wraps a 503', Object.assign(httpError(500), { cause: httpError(503) }), true],
  ['a 503 with a cause of its own', Object.assign(httpError(503), { cause: new Error('why') }), true],
  ['UNAVAILABLE', wrapped(grpc(14)), true],
  ['UNAVAILABLE whose metadata became JSON', { ...grpc(14), metadata: {} }, true],
  ['UNAVAILABLE whose metadata was dropped', { ...grpc(14), metadata: undefined }, true],
  ['INTERNAL', grpc(13), false],
  ['an error with no status', new Error('down'), false],
])('takes the innermost status to say whether the dependency is unavailable: %s', (_what, failure, unavailable) => {
  expect(hintsOf(failure).unavailable).toBe(unavailable);
});

it.each([
  ['an unknown host', wrapped({ code: 'ENOTFOUND' }), true],
  ['a resolver that gave up', { code: 'EAI_AGAIN' }, true],
  ["undici's connect timeout", { code: 'UND_ERR_CONNECT_TIMEOUT' }, true],
  ['any error of connect()', { code: 'EHOSTUNREACH', syscall: 'connect' }, true],
  ['that for every address', { errors: [{ syscall: 'connect' }, { syscall: 'connect' }] }, true],
  ['that for only some', { errors: [{ syscall: 'connect' }, { syscall: 'read' }] }, false],
  ['a list of no errors', { errors: [] }, false],
  ['a reset', { code: 'ECONNRESET', syscall: 'read' }, false],
  ['gRPC without a connection', grpc(14, 'No connection established. Last error: x'), true],
  ['gRPC without an address', grpc(14, 'Name resolution failed for target x'), true],
  ['a server that passes those words on', grpc(14, 'upstream: No connection established'), false],
  ['a list that holds null, around a refusal', { errors: [null], cause: { code: 'ECONNREFUSED' } }, true],
])('knows when no connection could be made: %s', (_what, failure, noConnection) => {
  expect(hintsOf(failure).noConnection).toBe(noConnection);
});

it.each([
  ['a reset', wrapped({ code: 'ECONNRESET' }), 'reset'],
  [
    'a socket that the other side closed',
    new TypeError('fetch failed', { cause: { code: 'UND_ERR_SOCKET' } }),
    'reset',
  ],
  ['a reset inside a vaguer error', { code: 'ERR_NETWORK', cause: { code: 'EPIPE' } }, 'reset'],
  ['a GOAWAY', { code: 'ERR_HTTP2_GOAWAY_SESSION' }, 'reset'],
  ["gRPC's dropped connection", grpc(14, 'Connection dropped'), 'reset'],
  ["pg's lost connection", new Error('Connection terminated unexpectedly'), 'reset'],
  ["MySQL's", { code: 'PROTOCOL_CONNECTION_LOST' }, 'reset'],
  ['a refusal', { code: 'ECONNREFUSED' }, 'failed'],
  ['a bad certificate', wrapped({ code: 'CERT_HAS_EXPIRED' }), 'failed'],
  ['a connect timeout', { code: 'ETIMEDOUT', syscall: 'connect' }, 'failed'],
  [
    "pg's connect timeout, which closes the socket",
    new Error('Connection terminated due to connection timeout', {
      cause: new Error('Connection terminated unexpectedly'),
    }),
    'failed',
  ],
  ['gRPC without a connection', grpc(14, 'No connection established. Last error: read ECONNRESET'), 'failed'],
  ['a late answer', { code: 'ETIMEDOUT', message: 'timeout of 50ms exceeded' }, undefined],
  ['a 502', httpError(502), undefined],
  ["a server's own UNAVAILABLE", grpc(14, 'draining'), undefined],
  ["a database's error", { code: '57P01' }, undefined],
  ['an unknown error', new Error('down'), undefined],
])('knows what became of the connection: %s', (_what, failure, connection) => {
  expect(hintsOf(failure).connection).toBe(connection);
});

it.each([
  ['a 429', wrapped(httpError(429)), true],
  ['a Response with a 429', new Response('', { status: 429 }), true],
  ['a 403 that says when to come back', httpError(403, { 'retry-after': '2' }), true],
  ['RESOURCE_EXHAUSTED', grpc(8), true],
  ["AWS's 400", { name: 'ThrottlingException', $metadata: { httpStatusCode: 400 } }, true],
  ["S3's 503", { name: 'SlowDown', $metadata: { httpStatusCode: 503 } }, true],
  ["Stripe's 400", { code: 'rate_limit', statusCode: 400 }, true],
  ["Anthropic's rate limit in a stream", { type: 'rate_limit_error' }, true],
  ['a plain 403', httpError(403), false],
  ['a 503 that says when to come back', httpError(503, { 'retry-after': '2' }), false],
  ['a gRPC message that is too large', grpc(8, 'Received message larger than max (5 vs 4)'), false],
  ["AWS's request timeout", { name: 'RequestTimeout', $metadata: { httpStatusCode: 400 } }, false],
])('knows throttling: %s', (_what, failure, isThrottled) => {
  expect(hintsOf(failure).isThrottled).toBe(isThrottled);
});

it('finds no hints in an error whose getters throw', () => {
  const hostile = Object.defineProperty({}, 'code', { get: () => JSON.parse('') });
  expect(hintsOf(hostile)).toEqual({
    isThrottled: false,
    noConnection: false,
    retryAfterMs: undefined,
    unavailable: false,
  });
});
