import { describe, expect, it } from '@jest/globals';
import { BadRequestException, HttpException, NotFoundException, ServiceUnavailableException } from '@nestjs/common';
import { RpcException } from '@nestjs/microservices';
import { WsException } from '@nestjs/websockets';
import { DelayedError, RateLimitError, UnrecoverableError, WaitingChildrenError, WaitingError } from 'bullmq';
import { BulkheadFullError, CallTimeoutError, CircuitOpenError, RateLimitedError } from 'nestjs-firebreak';
import { TimeoutError } from 'rxjs';
import { verdictOn } from '../../../../test/support/verdict.js';
import { httpError } from '../../../../test/support/ways.js';

const error = (fields: object) => Object.assign(new Error('x'), fields);
const wrapped = (cause: unknown) => new Error('wrapped', { cause });
const aws = (name: string, more = {}) => error({ name, $metadata: { httpStatusCode: 400 }, ...more });
const grpc = (code: number) => error({ code, details: 'x', metadata: {} });
const refusal = new CircuitOpenError('other', 'open', 1000);
const circular = error({});
circular.cause = circular;
const throwing = {
  get: () => {
    throw new Error('getter');
  },
};
const hostile = Object.defineProperties({}, { cause: throwing, name: throwing, headers: throwing });
class APIUserAbortError extends Error {}
class APIConnectionTimeoutError extends Error {}

const THROWN: Record<string, Record<string, unknown>> = {
  failure: {
    undefined: undefined,
    null: null,
    'a bug': new TypeError('x is not a function'),
    'an error that is its own cause': circular,
    'an object whose getters throw': hostile,
    'HttpException 500': new HttpException('x', 500),
    'HttpException 408': new HttpException('x', 408),
    'HttpException 429': new HttpException('x', 429),
    'HttpException 503 whose body has a status': new ServiceUnavailableException({ status: 404 }),
    'HttpException 503 around a refusal': new ServiceUnavailableException('x', { cause: refusal }),
    "ClientProxy's string": 'There is no matching message handler defined in the remote service.',
    "ClientProxy's object": { status: 'error', message: 'Internal server error' },
    "a remote service's CIRCUIT_OPEN": JSON.parse(JSON.stringify(refusal.getResponse())),
    'a bare CIRCUIT_OPEN': { code: 'CIRCUIT_OPEN' },
    'got 503': error({ name: 'HTTPError', code: 'ERR_NON_2XX_3XX_RESPONSE', response: { statusCode: 503 } }),
    'got, cut off in the body': error({ name: 'ReadError', code: 'ECONNRESET', response: { statusCode: 200 } }),
    'an error with status 299': httpError(299),
    'an error with status 600': error({ status: 600 }),
    'ky 500': error({ name: 'HTTPError', response: new Response('', { status: 500 }) }),
    'a thrown Response 502': new Response('', { status: 502 }),
    'OpenAI 429': error({ status: 429, code: 'rate_limit_exceeded' }),
    'Stripe throttling by type': error({ statusCode: 400, type: 'StripeRateLimitError' }),
    'Stripe throttling by code': error({ statusCode: 400, type: 'StripeInvalidRequestError', code: 'rate_limit' }),
    'AWS 500': error({ name: 'InternalError', $metadata: { httpStatusCode: 500 } }),
    'AWS ThrottlingException': aws('ThrottlingException'),
    'AWS ProvisionedThroughputExceededException': aws('ProvisionedThroughputExceededException'),
    'AWS LimitExceededException': aws('LimitExceededException'),
    'AWS RequestTimeout': aws('RequestTimeout'),
    'AWS throttling by trait': aws('Busy', { $retryable: { throttling: true } }),
    'MongoDB 1, which is not CANCELLED': error({ name: 'MongoServerError', code: 1 }),
    'MongoDB 6, which is not ALREADY_EXISTS': error({ name: 'MongoServerError', code: 6 }),
    'a bare code 404': error({ code: 404 }),
    'a code with details alone': error({ code: 5, details: 'x' }),
    'a code with metadata alone': error({ code: 5, metadata: {} }),
    'PostgreSQL too many connections': error({ code: '53300' }),
    'PostgreSQL invalid cursor state': error({ code: '24000' }),
    'MySQL lock wait': error({ errno: 1205, sqlState: 'HY000' }),
    'Prisma pool timeout': error({ code: 'P2024' }),
    'TypeORM around a shutdown': error({ name: 'QueryFailedError', driverError: error({ code: '57P01' }) }),
    'RpcException with text': new RpcException('x'),
    'RpcException UNAVAILABLE': new RpcException({ code: 14 }),
    'gRPC UNAVAILABLE': grpc(14),
    'RpcException with a code that is no gRPC status': new RpcException({ code: 17 }),
    'RpcException with a code in text': new RpcException({ code: '5' }),
    'an error that only quotes BullMQ': new Error('failed with bullmq:movedToDelayed'),
    'a number that reads like a SQLSTATE': error({ code: 23_505 }),
    'a longer code that starts like one': error({ code: '235050' }),
    'a longer code that ends like one': error({ code: '123505' }),
    'a name that ends like a cancellation': error({ name: 'TransactionAbortError' }),
    'a name that ends like a timeout': error({ name: 'InvalidTimeoutError' }),
    "a name that ends like BullMQ's": error({ name: 'DiskUnrecoverableError' }),
    "a name that ends like Mongoose's": error({ name: 'BroadCastError' }),
    'RpcException 500': new RpcException({ statusCode: 500 }),
  },
  timeout: {
    'AbortSignal.timeout()': new DOMException('x', 'TimeoutError'),
    'an abort caused by it': error({ name: 'AbortError', cause: new DOMException('x', 'TimeoutError') }),
    "RxJS's timeout()": new TimeoutError(),
    "another breaker's timeout": new CallTimeoutError('other', 1),
    ETIMEDOUT: wrapped(error({ code: 'ETIMEDOUT' })),
    "undici's connect timeout": wrapped(error({ code: 'UND_ERR_CONNECT_TIMEOUT' })),
    "undici's body timeout": wrapped(error({ code: 'UND_ERR_BODY_TIMEOUT' })),
    'gRPC DEADLINE_EXCEEDED': grpc(4),
    "axios's cancellation by a timeout": error({
      code: 'ERR_CANCELED',
      config: { signal: { reason: new DOMException('x', 'TimeoutError') } },
    }),
    "OpenAI's timeout": new APIConnectionTimeoutError(),
  },
  success: {
    'gRPC NOT_FOUND': grpc(5),
    'a 404 without a prototype': Object.assign(Object.create(null), { name: 'Error', status: 404 }),
    'a redirect': httpError(300),
    'a 404 twice wrapped': wrapped(wrapped(httpError(404))),
    'got 404': error({ name: 'HTTPError', response: { statusCode: 404 } }),
    'ky 422': error({ name: 'HTTPError', response: new Response('', { status: 422 }) }),
    "ClientProxy's 404": { statusCode: 404, message: 'Not Found' },
    "ClientProxy's 400 with status: 'error'": { status: 'error', statusCode: 400 },
    'Stripe 402': error({ statusCode: 402, type: 'StripeCardError' }),
    'OpenAI 400': error({ status: 400, code: 'context_length_exceeded' }),
    'AWS 400': aws('ConditionalCheckFailedException', { $retryable: { throttling: false } }),
    'PostgreSQL unique violation': error({ code: '23505' }),
    'PostgreSQL malformed uuid': error({ code: '22P02' }),
    'MySQL foreign key': error({ errno: 1452, sqlState: '23000' }),
    'MySQL 1062': error({ errno: 1062 }),
    'MySQL ER_DUP_ENTRY': error({ code: 'ER_DUP_ENTRY' }),
    'SQLite constraint': error({ code: 'SQLITE_CONSTRAINT_UNIQUE' }),
    'MongoDB 11000': error({ name: 'MongoServerError', code: 11000 }),
    'Mongoose malformed id': error({ name: 'CastError' }),
    'Prisma P2002': error({ code: 'P2002' }),
    'Prisma P2025': error({ code: 'P2025' }),
    'TypeORM around a violation': error({ name: 'QueryFailedError', driverError: error({ code: '23503' }) }),
    'TypeORM not found': error({ name: 'EntityNotFoundError' }),
    'Sequelize around a violation': error({ original: error({ code: '23505' }) }),
  },
  ignored: {
    NotFoundException: new NotFoundException(),
    'a 400 whose body has a status': new BadRequestException({ status: 'error', statusCode: 500 }),
    'a 404 that translates a 503': new NotFoundException('x', { cause: httpError(503) }),
    'RpcException NOT_FOUND': new RpcException({ code: 5 }),
    'RpcException UNAUTHENTICATED': new RpcException({ code: 16 }),
    'RpcException 404': new RpcException({ statusCode: 404 }),
    'WsException 400': new WsException({ statusCode: 400 }),
    'gRPC CANCELLED': grpc(1),
    "axios's cancellation by a token": error({ code: 'ERR_CANCELED', config: {} }),
    'an abort': new DOMException('x', 'AbortError'),
    "axios's cancellation": error({ code: 'ERR_CANCELED' }),
    "got's cancellation": error({ name: 'CancelError' }),
    "OpenAI's abort": new APIUserAbortError(),
    "another breaker's open circuit": refusal,
    "another breaker's refusal, wrapped": wrapped(refusal),
    "another breaker's bulkhead": new BulkheadFullError('other'),
    "another breaker's rate limit": new RateLimitedError('other', 1),
    "BullMQ's DelayedError": new DelayedError(),
    "BullMQ's WaitingError": new WaitingError(),
    "BullMQ's WaitingChildrenError": new WaitingChildrenError(),
    "BullMQ's RateLimitError": new RateLimitError(),
    "BullMQ's UnrecoverableError": new UnrecoverableError('x'),
  },
};

describe.each(Object.keys(THROWN))('counts as %s', (verdict) => {
  it.each(Object.keys(THROWN[verdict]!))('%s', async (name) => {
    expect(await verdictOn(() => Promise.reject(THROWN[verdict]![name]))).toBe(verdict);
  });
});

it.each([
  [undefined],
  [null],
  [false],
  [{ status: 500 }],
  [{ status: 500, ok: false }],
  [{ status: 500, ok: false, headers: {} }],
  [{ status: 500, headers: new Headers() }],
  [{ statusCode: 500, headers: {}, body: 'a stored log entry' }],
  [new Error('returned, not thrown')],
])('counts the value %j as a success, since it is no HTTP answer', async (value) => {
  expect(await verdictOn(async () => value)).toBe('success');
});

it('counts a value whose getters throw as a success', async () => {
  expect(await verdictOn(async () => hostile)).toBe('success');
});
