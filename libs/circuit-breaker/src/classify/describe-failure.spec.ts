import { expect, it } from '@jest/globals';
import { BadGatewayException } from '@nestjs/common';
import { stoppedUrl } from '../../../../test/support/loopback.js';
import { describeFailure } from './describe-failure.js';

const error = (fields: object) => Object.assign(new Error('secret'), fields);
class RateLimitError extends Error {}

it("gives the socket's code for a fetch that was refused", async () => {
  const failure = await fetch(await stoppedUrl()).catch((error: unknown) => error);
  expect(describeFailure(failure)).toEqual({ name: 'TypeError', code: 'ECONNREFUSED' });
});

it.each([
  ['a Response', new Response('', { status: 503 }), { status: 503 }],
  ['a class that has no name of its own', new RateLimitError(), { name: 'RateLimitError' }],
  [
    'the innermost status',
    new BadGatewayException('x', { cause: { status: 429 } }),
    { name: 'BadGatewayException', status: 429 },
  ],
  ['the innermost code', error({ code: 'P2010', cause: { originalCode: '57P01' } }), { name: 'Error', code: '57P01' }],
  ['a gRPC status by its name', { code: 14, details: 'secret', metadata: {} }, { code: 'UNAVAILABLE' }],
  ["MongoDB's number", error({ name: 'MongoServerError', code: 91 }), { name: 'MongoServerError', code: '91' }],
  ['a timeout without its legacy number', new DOMException('x', 'TimeoutError'), { name: 'TimeoutError' }],
  ['no redirect on the way to a reset', { code: 'ECONNRESET', response: { statusCode: 302 } }, { code: 'ECONNRESET' }],
  ["no name from a user's record", { name: 'Alice' }, {}],
  ['nothing of a string', 'secret', {}],
  ['nothing of undefined', undefined, {}],
])('describes %s', (_what, failure, description) => {
  expect(describeFailure(failure)).toStrictEqual(description);
});

it.each(['https://db.example/x', 'db.example', 'two words', 'line\nbreak', 'x'.repeat(65), ''])(
  'leaves out the name or code %j, which is no short identifier',
  (text) => {
    expect(describeFailure(error({ name: text, code: text }))).toStrictEqual({});
  },
);

it('keeps what it has when a getter throws', () => {
  const hostile = Object.defineProperty(new RangeError(), 'code', { get: () => JSON.parse('') });
  expect(describeFailure(hostile)).toEqual({ name: 'RangeError' });
});
