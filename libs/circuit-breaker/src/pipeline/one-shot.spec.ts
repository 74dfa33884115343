import { describe, expect, it, jest } from '@jest/globals';
import { Controller, Get, Post, Put, Req, Res, StreamableFile, UseInterceptors } from '@nestjs/common';
import { CircuitBreaker, CircuitBreakerInterceptor } from 'nestjs-firebreak';
import { EventEmitter } from 'node:events';
import { PassThrough, Readable } from 'node:stream';
import { defer, lastValueFrom, of } from 'rxjs';
import { root, serve } from '../../../../test/nest/support.js';
import { breakerWith, outcomeOf } from '../../../../test/support/calls.js';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { stoppedUrl } from '../../../../test/support/loopback.js';
import { after, fail } from '../../../../test/support/ways.js';

const retry = { attempts: 3, delay: 1 };
const stream = () => Readable.from(['data']);

/** As the AWS SDK's commands are built. */
class PutObjectCommand {
  constructor(readonly input: object) {}
}

class Connection extends EventEmitter {
  socket = new PassThrough();
}

class Transaction {
  connection = new Connection();
}

function circular() {
  const order = { lines: [] as unknown[] };
  order.lines.push({ order });
  return order;
}

describe.each([
  ['a Promise', (options, work, argument) => breakerWith(options).wrap(work)(argument)],
  [
    'an Observable',
    (options, work, argument) => lastValueFrom(breakerWith(options).wrap((_: unknown) => defer(work))(argument)),
  ],
])('a function that returns %s', (_, call) => {
  async function attemptsWith(argument: unknown, options: object = { retry }, run = fail): Promise<number> {
    const work = jest.fn(run);
    expect(await outcomeOf(call(options, work, argument))).toEqual(new Error('down'));
    return work.mock.calls.length;
  }

  it.each([
    ['a Node stream', stream],
    ['a web stream', () => new ReadableStream()],
    ['a stream to write to', () => new WritableStream()],
    ['an iterator', () => [1].values()],
    ['an async generator', async function* () {}],
    ['a Request with a body', () => new Request('http://127.0.0.1', { method: 'PUT', body: 'data' })],
    ['a stream in an options object', () => ({ files: [{ body: stream() }] })],
    ["a stream in an SDK's command", () => new PutObjectCommand({ Body: stream() })],
    ['a StreamableFile', () => new StreamableFile(stream())],
  ])('is not retried with %s', async (_, make) => {
    expect(await attemptsWith(make())).toBe(1);
  });

  it('is not hedged with a stream', async () => {
    expect(await attemptsWith(stream(), { hedge: { after: 1 } }, after(30, fail))).toBe(1);
  });

  it.each([
    ['a Buffer', () => Buffer.from('data')],
    ['a Blob', () => new Blob(['data'])],
    ['FormData', () => new FormData()],
    ['a Map', () => new Map([[1, 2]])],
    ['an Observable', () => of(1)],
    ['a Request without a body', () => new Request('http://127.0.0.1')],
    ["an SDK's command without a stream", () => new PutObjectCommand({ Body: 'data' })],
    ['a connection', () => new Connection()],
    ['a transaction', () => new Transaction()],
    ['an object that holds itself', circular],
  ])('is retried with %s', async (_, make) => {
    expect(await attemptsWith(make())).toBe(3);
  });
});

describe.each([
  ['Express', () => undefined],
  ['Fastify', () => new FastifyAdapter()],
])('on %s', (platform, adapter) => {
  describe.each([
    ['the decorator', () => CircuitBreaker('api')],
    ['the interceptor', () => UseInterceptors(CircuitBreakerInterceptor('api'))],
  ])('a handler behind %s', (_, Protected) => {
    async function start() {
      const runs = { count: 0 };
      @Controller()
      class Files {
        @Get('rows')
        @Protected()
        async rows(@Res() response) {
          const raw = response.raw ?? response;
          raw.write(`row${++runs.count};`);
          // Left to Nest, a response that has begun is ended on one platform and cut off on the other.
          if (runs.count === 1) setTimeout(() => raw.end(), 100);
          return fail();
        }

        @Get('late')
        @Protected()
        async late(@Res() response) {
          if (++runs.count < 3) return fail();
          response.send('ok');
        }

        @Put('upload')
        @Protected()
        async upload(@Req() request) {
          runs.count++;
          if (request.headers['content-type'] !== 'application/json') await (request.raw ?? request).toArray();
          return fail();
        }

        @Post('orders')
        @Protected()
        async place() {
          runs.count++;
          await fetch(await stoppedUrl());
        }
      }
      const served = await serve(
        { imports: [root({ defaults: { retry } })], controllers: [Files] },
        adapter(),
        (app) => {
          app.useLogger(false);
          app.useGlobalFilters({ catch: (_, host) => answerWith500(host.switchToHttp().getResponse()) });
          if (platform === 'Fastify') {
            app
              .getHttpAdapter()
              .getInstance()
              .addContentTypeParser('*', (_request, _body, done) => done(null));
          } else {
            // Express 4's parsers leave an empty object where they have parsed nothing.
            app.use((request, _response, next) => (request.query.old && (request.body = {}), next()));
          }
        },
      );
      return { runs, text: (path: string, init?) => served.request(path, init).then((response) => response.text()) };
    }

    function answerWith500(response) {
      if (!(response.raw ?? response).headersSent) response.status(500).send('failed');
    }

    it('is not retried once its response has begun', async () => {
      expect(await (await start()).text('/rows')).toBe('row1;');
    });

    it('is retried until then', async () => {
      expect(await (await start()).text('/late')).toBe('ok');
    });

    it.each([
      ['/upload', 'application/octet-stream', 1],
      ['/upload?old=1', 'application/octet-stream', 1],
      ['/upload', 'application/json', 3],
    ])('is retried only if the body was parsed before it ran (%s, %s)', async (path, type, attempts) => {
      const { runs, text } = await start();
      await text(path, { method: 'PUT', body: '{"a":1}', headers: { 'content-type': type } });
      expect(runs.count).toBe(attempts);
    });

    it('does not repeat a POST after a refused connection', async () => {
      const { runs, text } = await start();
      expect([await text('/orders', { method: 'POST' }), runs.count]).toEqual(['failed', 1]);
    });
  });
});
