import { describe, expect, it } from '@jest/globals';
import { BadRequestException, HttpException, NotFoundException, ServiceUnavailableException } from '@nestjs/common';
import { RpcException } from '@nestjs/microservices';
import { WsException } from '@nestjs/websockets';
import { DelayedError, RateLimitError, UnrecoverableError, WaitingChildrenError, WaitingError } from 'bullmq';
import {
  BulkheadFullError,
  CallTimeoutError,
  CircuitBreakerRegistry,
  CircuitOpenError,
  RateLimitedError,
} from 'nestjs-firebreak';
import { firstValueFrom, NEVER, of, TimeoutError } from 'rxjs';
import { verdictOn } from '../../../../test/support/verdict.js';
import { httpError } from '../../../../test/support/ways.js';
import { recogniseError, recogniseValue } from './recognise.js';

const error = (fields: object) => Object.assign(new Error('x'), fields);
const wrapped = (cause: unknown) => new Error('wrapped', { cause });
const aws = (name: string, more = {}) => error({ name, $metadata: { httpStatusCode: 400 }, ...more });
const grpc = (code: number) => error({ code, details: 'x', metadata: {} });
const mysql = (code: string, sqlState: string) => error({ code, sqlState });
const reply = (message: string) => error({ name: 'ReplyError', message });
const graphql = (code: string) => ({ extensions: { code } });
const smtp = (code: string, response: string) => error({ code, response });
const kafka = (type: string) => error({ name: 'KafkaJSProtocolError', type, code: 10 });
const refusal = new CircuitOpenError('other', 'open', 1000);
const circular = error({});
circular.cause = circular;
const throwing = {
  get: () => {
    throw new Error('getter');
  },
};
const hostile = Object.defineProperties({}, { cause: throwing, name: throwing, headers: throwing });
class NoResultError extends Error {}
class SimpleError extends Error {}
class APIUserAbortError extends Error {}
class APIConnectionTimeoutError extends Error {}

const THROWN: Record<string, Record<string, unknown>> = {
  failure: {
    "MariaDB's killed connection, through mysql2": error({ errno: 1927, sqlState: '70100' }),
    "mysql2's full pool": new Error('No connections available.'),
    "mysql2's full queue": new Error('Queue limit reached.'),
    "postgres.js's lost connection": error({ code: 'CONNECTION_CLOSED' }),
    "PgBouncer's 08P01": error({ code: '08P01', message: 'no more connections allowed (max_client_conn)' }),
    "Anthropic's overload in a stream": error({ type: 'overloaded_error' }),
    'that from an older SDK': error({ error: { type: 'error', error: { type: 'overloaded_error' } } }),
    'SMTP 421': smtp('EENVELOPE', '421 4.3.2 Service not available'),
    'SMTP 554 as a greeting': error({ message: 'Invalid greeting. response=554 No: 554 No', response: '554 No' }),
    "Nodemailer's reset": error({ code: 'ESOCKET', message: 'read ECONNRESET' }),
    'MongoDB shedding load': error({
      name: 'MongoServerError',
      errorLabels: ['TransientTransactionError', 'SystemOverloadedError'],
    }),
    'Kafka without enough replicas': kafka('NOT_ENOUGH_REPLICAS'),
    'ioredis without a sentinel': new Error('All sentinels are unreachable and retry is disabled.'),
    'Redis Cluster without a stable owner': new Error('Too many Cluster redirections. Last error: MOVED'),
    "fetch's network error, as a mock throws it": new TypeError('fetch failed'),
    'an expired certificate': new TypeError('fetch failed', { cause: error({ code: 'CERT_HAS_EXPIRED' }) }),
    'a missing Unix socket': error({ code: 'ENOENT', syscall: 'connect' }),
    'a 500 around a bug': new HttpException('x', 500, { cause: new TypeError('x') }),
    'a 503 whose own code reads like a SQLSTATE': error({ status: 503, code: '40001' }),
    "a remote RpcException's 503": { code: 503, message: 'x' },
    "a remote RpcException's UNAVAILABLE": { code: 14, message: 'x' },
    'ClientProxy without its connection': new Error('Connection closed'),
    'MySQL too many connections, whose SQLSTATE is that of a syntax error': mysql(
      'ER_TOO_MANY_USER_CONNECTIONS',
      '42000',
    ),
    'MySQL connection lost': error({ code: 'PROTOCOL_CONNECTION_LOST' }),
    'MySQL after that': new Error("Can't add new command when connection is in closed state"),
    'MySQL shutdown': mysql('ER_SERVER_SHUTDOWN', '08S01'),
    'SQLite disk full': error({ code: 'SQLITE_FULL' }),
    "Prisma's first connection": error({ name: 'PrismaClientInitializationError', errorCode: 'P1001' }),
    "ioredis's AbortError": error({ name: 'AbortError', message: 'Command aborted due to connection close' }),
    'Redis loading': reply('LOADING Redis is loading the dataset in memory'),
    'HttpException 500': new HttpException('x', 500),
    'HttpException 408': new HttpException('x', 408),
    'HttpException 429': new HttpException('x', 429),
    'HttpException 503 whose body has a status': new ServiceUnavailableException({ status: 404 }),
    'HttpException 503 around a refusal': new ServiceUnavailableException('x', { cause: refusal }),
    "a remote service's CIRCUIT_OPEN": JSON.parse(JSON.stringify(refusal.getResponse())),
    'a bare CIRCUIT_OPEN': { code: 'CIRCUIT_OPEN' },
    'got 503': error({ name: 'HTTPError', code: 'ERR_NON_2XX_3XX_RESPONSE', response: { statusCode: 503 } }),
    'got, cut off in the body': error({ name: 'ReadError', code: 'ECONNRESET', response: { statusCode: 200 } }),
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
    'MongoDB 6, which is not ALREADY_EXISTS': error({ name: 'MongoServerError', code: 6 }),
    'PostgreSQL too many connections': error({ code: '53300' }),
    'TypeORM around a shutdown': error({ name: 'QueryFailedError', driverError: error({ code: '57P01' }) }),
    'RpcException UNAVAILABLE': new RpcException({ code: 14 }),
    'gRPC UNAVAILABLE': grpc(14),
    'RpcException 500': new RpcException({ statusCode: 500 }),
  },
  timeout: {
    "MariaDB's statement timeout, through mysql2": error({ errno: 1969, sqlState: '70100' }),
    "mariadb's pool timeout": mysql('ER_GET_CONNECTION_TIMEOUT', 'HY000'),
    "postgres.js's connect timeout": error({ code: 'CONNECT_TIMEOUT' }),
    "kafkajs's connect timeout": error({ name: 'KafkaJSConnectionError', message: 'Connection timeout' }),
    "amqplib's missed heartbeat": new Error('Heartbeat timeout'),
    'Prisma pool timeout': error({ code: 'P2024' }),
    "node-fetch 2's timeout": error({ name: 'FetchError', type: 'request-timeout' }),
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
  'client-error': {
    "MikroORM's not found": error({ name: 'NotFoundError' }),
    "Kysely's not found": new NoResultError('no result'),
    "Drizzle's tx.rollback()": error({ name: 'DrizzleError', message: 'Rollback' }),
    'SMTP 550': smtp('EENVELOPE', '550 5.1.1 User unknown'),
    "a remote RpcException's 404": { code: 404, message: 'x' },
    "a remote RpcException's NOT_FOUND": { code: 5, message: 'x' },
    'GraphQL bad input': error({ response: { status: 200, errors: [graphql('BAD_USER_INPUT')] } }),
    'GraphQL forbidden, through Apollo': error({ graphQLErrors: [graphql('FORBIDDEN')] }),
    'a 400 that is named like a Mongoose error': aws('ValidationError'),
    'MySQL bad enum': mysql('WARN_DATA_TRUNCATED', '01000'),
    'MySQL missing field': mysql('ER_NO_DEFAULT_FOR_FIELD', 'HY000'),
    'MySQL SIGNAL': mysql('ER_SIGNAL_EXCEPTION', '45000'),
    "a raw query through Prisma's native engine": error({ code: 'P2010', meta: { code: '23505' } }),
    "node-redis's WRONGTYPE": new SimpleError('WRONGTYPE Operation against a key holding the wrong kind of value'),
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
    'Prisma P2002': error({ code: 'P2002' }),
    'Prisma P2025': error({ code: 'P2025' }),
    'TypeORM around a violation': error({ name: 'QueryFailedError', driverError: error({ code: '23503' }) }),
    'TypeORM not found': error({ name: 'EntityNotFoundError' }),
    'Sequelize around a violation': error({ original: error({ code: '23505' }) }),
  },
  retry: {
    'MySQL deadlock': mysql('ER_LOCK_DEADLOCK', '40001'),
    'MySQL lock wait': mysql('ER_LOCK_WAIT_TIMEOUT', 'HY000'),
    'SQLite busy': error({ code: 'SQLITE_BUSY' }),
    'Prisma write conflict': error({ code: 'P2034' }),
  },
  bug: {
    'MySQL oversized statement': mysql('ER_NET_PACKET_TOO_LARGE', '08S01'),
    'Kafka oversized message': kafka('MESSAGE_TOO_LARGE'),
    'a mail to nobody': error({ code: 'EENVELOPE', message: 'No recipients defined' }),
    'a bug': new TypeError('x is not a function'),
    'a bug, wrapped': wrapped(new RangeError('Invalid time value')),
    'a missing variable': new ReferenceError('x is not defined'),
    'a malformed escape': new URIError('URI malformed'),
    'MySQL missing column': mysql('ER_BAD_FIELD_ERROR', '42S22'),
    'Sequelize validation': error({ name: 'SequelizeValidationError', errors: [{}] }),
  },
  'unknown-error': {
    'a plain Error': new Error('down'),
    'a failed assertion': error({ name: 'AssertionError', code: 'ERR_ASSERTION' }),
    'a TypeError around an unknown cause': new TypeError('fetch failed', { cause: new Error('bad port') }),
    'a missing file': error({ code: 'ENOENT', syscall: 'open' }),
    "another validator's ValidationError": error({ name: 'ValidationError', errors: ['x'] }),
    "a remote service's code 1": { code: 1, message: 'x' },
    'GraphQL bad input beside a server error': error({ errors: [graphql('BAD_USER_INPUT'), graphql('INTERNAL')] }),
    "a Redis proxy's error": reply('ERR upstream failure'),
    'an error that only starts like a Redis reply': new Error('BUSY with other work'),
    "PostgreSQL's internal error, which extensions raise for bad input": error({ code: 'XX000' }),
    undefined: undefined,
    null: null,
    'an error that is its own cause': circular,
    "ClientProxy's string": 'There is no matching message handler defined in the remote service.',
    "ClientProxy's object": { status: 'error', message: 'Internal server error' },
    'an error with status 299': httpError(299),
    'an error with status 600': error({ status: 600 }),
    'MongoDB 1, which is not CANCELLED': error({ name: 'MongoServerError', code: 1 }),
    'a bare code 404': error({ code: 404 }),
    'a code with details alone': error({ code: 5, details: 'x' }),
    'a code with metadata alone': error({ code: 5, metadata: {} }),
    'PostgreSQL invalid cursor state': error({ code: '24000' }),
    'RpcException around an internal error': new RpcException('Internal server error'),
    "an API's own error body": { status: 'error', message: 'x', data: {} },
    'SMTP greylisting': smtp('EENVELOPE', '450 4.2.0 Greylisted'),
    'SMTP bad credentials': smtp('EAUTH', '535 5.7.8 Authentication failed'),
    "undici's other notices": error({ code: 'UND_ERR_INFO', message: 'servername changed' }),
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
  },
  cancelled: {
    'gRPC CANCELLED': grpc(1),
    "axios's cancellation by a token": error({ code: 'ERR_CANCELED', config: {} }),
    'an abort': new DOMException('x', 'AbortError'),
    "axios's cancellation": error({ code: 'ERR_CANCELED' }),
    "got's cancellation": error({ name: 'CancelError' }),
    "OpenAI's abort": new APIUserAbortError(),
    "Elasticsearch's abort": error({ name: 'RequestAbortedError' }),
  },
  refused: {
    "another breaker's open circuit": refusal,
    "another breaker's refusal, wrapped": wrapped(refusal),
    "another breaker's bulkhead": new BulkheadFullError('other'),
    "another breaker's rate limit": new RateLimitedError('other', 1),
  },
  ignore: {
    'RpcException with text': new RpcException('User not found'),
    'RpcException with 404 as its code': new RpcException({ code: 404 }),
    'RpcException around a 404': new RpcException(new NotFoundException()),
    "a resolver's own bad input": error(graphql('BAD_USER_INPUT')),
    'Mongoose malformed id': error({ name: 'CastError' }),
    NotFoundException: new NotFoundException(),
    'a 400 whose body has a status': new BadRequestException({ status: 'error', statusCode: 500 }),
    'a 404 that translates a 503': new NotFoundException('x', { cause: httpError(503) }),
    'RpcException NOT_FOUND': new RpcException({ code: 5 }),
    'RpcException UNAUTHENTICATED': new RpcException({ code: 16 }),
    'RpcException 404': new RpcException({ statusCode: 404 }),
    'WsException 400': new WsException({ statusCode: 400 }),
    "BullMQ's DelayedError": new DelayedError(),
    "BullMQ's WaitingError": new WaitingError(),
    "BullMQ's WaitingChildrenError": new WaitingChildrenError(),
    "BullMQ's RateLimitError": new RateLimitError(),
    "BullMQ's UnrecoverableError": new UnrecoverableError('x'),
  },
};

describe.each(Object.keys(THROWN))('recognises as %s', (kind) => {
  it.each(Object.keys(THROWN[kind]!))('%s', (name) => {
    expect(recogniseError(THROWN[kind]![name])).toBe(kind);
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
  [{ status: 500, statusText: 'x', headers: {}, config: {}, data: 'a stored axios response' }],
  [{ statusCode: 500, headers: {}, rawHeaders: [] }],
  [{ error: 'x', response: { status: 500, ok: false, headers: {} } }],
  [{ error: 'x', response: null }],
  [{ probed: 'a report', response: new Response('', { status: 500 }) }],
  [new Error('returned, not thrown')],
])('counts the value %j as a success, since it is no HTTP answer', (value) => {
  expect(recogniseValue(value)).toBe('success');
});

it("judges superagent's answer by its status", () => {
  expect(recogniseValue({ status: 500, headers: {}, toError() {} })).toBe('failure');
});

it('counts a value whose getters throw as a success', async () => {
  expect(await verdictOn(async () => hostile)).toBe('success');
});

it('hands an error whose getters throw to the caller, and counts it', async () => {
  expect(await verdictOn(() => Promise.reject(hostile))).toBe('failure');
});

it('cancels a call with an abort reason whose getters throw', async () => {
  const [breaker, caller] = [new CircuitBreakerRegistry().register('api'), new AbortController()];
  const call = firstValueFrom(breaker.observe(() => NEVER, { signal: caller.signal }));
  caller.abort(hostile);
  expect(await call.catch((reason) => reason === hostile)).toBe(true);
  expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { ignored: 1 } });
});

it('lets a stream that has read its signal be left after a value whose getters throw', async () => {
  const breaker = new CircuitBreakerRegistry().register('api');
  const stream = breaker.observe(({ signal }) => (signal.aborted ? NEVER : of(hostile, 2)));
  expect((await firstValueFrom(stream)) === hostile).toBe(true);
  expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { successes: 1 } });
});
