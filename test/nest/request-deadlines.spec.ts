import { describe, expect, it, jest } from '@jest/globals';
import { Controller, Get, Injectable, Param, Post, Res, Sse, StreamableFile, UseInterceptors } from '@nestjs/common';
import { APP_GUARD, APP_INTERCEPTOR } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CircuitBreaker,
  CircuitBreakerInterceptor,
  CircuitOpenError,
  Fallback,
  lastGood,
  Signal,
  SkipCircuitBreaker,
} from 'nestjs-firebreak';
import { from, map, Subject } from 'rxjs';
import { deferred } from '../support/calls.js';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { app as httpApp, dependency } from '../http/support.js';
import { startLoopback } from '../support/loopback.js';
import { until } from '../support/until.js';
import { boot, closedAfterTest, root, serve } from './support.js';

const tripsAtOnce = { trip: { consecutiveFailures: 1 }, openFor: '1h' };
const HEADER = 'X-Deadline-Ms';

async function start(Adapter, options, guard = async () => true) {
  const upstream = closedAfterTest(await startLoopback());
  const seen = {
    signals: [],
    errors: [],
    path: '/hang',
    cleanUp: deferred(),
    feed: new Subject(),
    sharers: 0,
    file: Readable.from([]),
  };

  @Injectable()
  class Model {
    @CircuitBreaker('model', { retry: { attempts: 3, delay: 0 } })
    async get(path: string, @Signal() signal?: AbortSignal) {
      seen.signals.push(signal);
      return fetch(upstream.url + path, { signal });
    }

    @CircuitBreaker('model')
    async *words(@Signal() signal?: AbortSignal) {
      for await (const chunk of (await fetch(`${upstream.url}/200/open`, { signal })).body) yield String(chunk);
    }

    @CircuitBreaker('model', { detached: true })
    async detached(path: string) {
      return this.get(path);
    }

    @CircuitBreaker('model', { idempotent: false })
    async pay() {
      return (await this.get('/hang')).text();
    }

    @CircuitBreaker('model')
    @Fallback(lastGood({ key: () => 'price', maxAge: '1h' }))
    async price(@Signal() signal?: AbortSignal) {
      const response = await fetch(upstream.url + seen.path, { signal });
      return response.text();
    }
  }

  @Controller()
  class Routes {
    private token: Promise<string>;

    constructor(private readonly model: Model) {}

    @Get('shared/:method')
    async shared(@Param('method') method) {
      seen.sharers++;
      return (this.token ??= this.model[method]('/hang').then((response) => response.text()));
    }

    @Get('skipped/:method')
    @SkipCircuitBreaker()
    skipped(@Param('method') method) {
      return this.shared(method);
    }

    @Get('late-file')
    async lateFile() {
      return new StreamableFile(await this.model.pay().then(() => seen.file));
    }

    @Sse('feed')
    feed() {
      return seen.feed;
    }

    @Get('download')
    async download(@Res() reply) {
      const response = reply.raw ?? reply;
      response.write('first, ');
      response.end(await this.wait());
    }

    @Get('wait')
    async wait() {
      return (await this.model.get('/hang')).text();
    }

    @Post('wait')
    @UseInterceptors(CircuitBreakerInterceptor('route'))
    async post() {
      return this.wait();
    }

    @Post('pay')
    async pay() {
      seen.cleanUp.resolve(await this.model.pay());
    }

    @Get('undo')
    async undo() {
      await this.wait().catch(async () => seen.cleanUp.resolve(await (await this.model.get('/200')).text()));
    }

    @Get('price')
    price() {
      return this.model.price();
    }

    @Get('background')
    background() {
      seen.cleanUp.resolve(this.wait());
      return 'accepted';
    }

    @Get('body')
    async body() {
      return new StreamableFile(Readable.fromWeb((await this.model.get('/200/open')).body));
    }

    @Get('generator')
    generator() {
      return new StreamableFile(Readable.from(this.model.words()));
    }

    @Sse('events')
    events() {
      return from(this.model.words()).pipe(map((data) => ({ data })));
    }

    @Get('own-response')
    ownResponse(@Res() reply) {
      const response = reply.raw ?? reply;
      const write = async () => {
        await new Promise(setImmediate);
        // Only the interceptor can stop this: nothing here watches the response.
        for await (const chunk of (await this.model.get('/200/open')).body) response.write(chunk);
      };
      write().catch(() => {});
    }

    @Get('piped')
    async piped(@Res() reply) {
      await pipeline((await this.model.get('/200/open')).body, reply.raw ?? reply);
    }
  }

  const served = await serve(
    {
      imports: [root({ breakers: { api: tripsAtOnce, model: tripsAtOnce, route: tripsAtOnce } })],
      controllers: [Routes],
      providers: [
        Model,
        { provide: APP_INTERCEPTOR, useClass: CircuitBreakerInterceptor('api', options) },
        { provide: APP_GUARD, useValue: { canActivate: guard } },
      ],
    },
    new Adapter(),
    (app) => app.useLogger({ log() {}, warn() {}, error: (error) => seen.errors.push(error) }),
  );
  const snapshot = (name) => served.registry.get(name).snapshot();
  return {
    ...served,
    upstream,
    seen,
    snapshot,
    /** A client that can leave. */
    open: (path, init = {}) =>
      httpRequest(served.url + path, init)
        .on('error', () => {})
        .end(),
    async settled() {
      await until(() => snapshot('api').inFlight + snapshot('model').inFlight === 0);
      await served.request('/no-such-route');
    },
  };
}

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])('on %s', (_, Adapter) => {
  it.each(['GET', 'POST'])("the interceptor's deadline aborts the calls of a %s, which try no more", async (method) => {
    const { request, seen, settled } = await start(Adapter, { deadline: 200 });
    expect((await request('/wait', { method })).status).toBe(504);
    await settled();
    expect(seen.signals.map((signal) => signal.reason.code)).toEqual(['CALL_TIMEOUT']);
  });

  describe('abortOnDisconnect', () => {
    const options = { abortOnDisconnect: true };

    it.each(['GET', 'POST'])('aborts the calls of a %s, and neither logs nor counts a failure', async (method) => {
      const { open, upstream, seen, settled, snapshot } = await start(Adapter, options);
      const client = open('/wait', { method });
      const visit = await upstream.nextVisit();
      client.destroy();
      await visit.closed;
      await settled();
      expect([seen.errors, seen.signals.map((signal) => signal.reason.name)]).toEqual([[], ['AbortError']]);
      for (const name of ['api', 'model']) expect(snapshot(name).totals).toMatchObject({ failures: 0, ignored: 1 });
    });

    it.each(['body', 'generator', 'events', 'own-response', 'piped'])(
      'stops a stream that has begun to reach the client: %s',
      async (path) => {
        const { open, upstream, seen, settled, snapshot } = await start(Adapter, options);
        const client = open(`/${path}`);
        const [visit] = await Promise.all([upstream.nextVisit(), once(client, 'response')]);
        client.destroy();
        await visit.closed;
        await settled();
        expect([seen.errors, snapshot('api').totals.failures, snapshot('model').totals.failures]).toEqual([[], 0, 0]);
      },
    );

    it('leaves a call that is not idempotent to finish', async () => {
      const { open, upstream, seen, snapshot } = await start(Adapter, options);
      const client = open('/pay', { method: 'POST' });
      const visit = await upstream.nextVisit();
      client.destroy();
      await until(() => snapshot('api').totals.ignored === 1);
      visit.response.end('paid');
      expect(await seen.cleanUp.promise).toBe('paid');
    });

    it('closes a file that the handler returns after its client has left', async () => {
      const { open, upstream, seen, snapshot } = await start(Adapter, options);
      const client = open('/late-file');
      const visit = await upstream.nextVisit();
      client.destroy();
      await until(() => snapshot('api').totals.ignored === 1);
      visit.response.end();
      await until(() => seen.file.destroyed);
      expect(seen.file.readableEnded).toBe(false);
    });

    it('lets clean-up run', async () => {
      const { open, upstream, seen } = await start(Adapter, options);
      const client = open('/undo');
      await upstream.nextVisit();
      client.destroy();
      expect(await seen.cleanUp.promise).toBe('body of 200');
    });

    it("does not take the end of the request's body for a disconnect", async () => {
      const { request, upstream } = await start(Adapter, options);
      const answer = request('/wait', { method: 'POST', body: '{}', headers: { 'content-type': 'application/json' } });
      (await upstream.nextVisit()).response.end('done');
      expect(await (await answer).text()).toBe('done');
    });

    it('leaves background work alone when the connection closes after a whole response', async () => {
      const { open, upstream, seen } = await start(Adapter, options);
      const client = open('/background', { headers: { connection: 'close' } });
      client.on('response', (response) => response.resume());
      const [visit] = await Promise.all([upstream.nextVisit(), once(client, 'close')]);
      visit.response.end('done');
      expect(await seen.cleanUp.promise).toBe('done');
    });

    it('does not start the handler for a client that left while a guard ran', async () => {
      const guard = async (context) => {
        const { socket } = context.switchToHttp().getRequest();
        client.destroy();
        return new Promise((resolve) => socket.once('close', () => resolve(true)));
      };
      const { open, seen, snapshot, settled } = await start(Adapter, options, guard);
      const client = open('/wait');
      await until(() => snapshot('api').totals.ignored === 1);
      await settled();
      expect([seen.signals, seen.errors]).toEqual([[], []]);
    });

    it.each([
      ['shared/detached', 200, []],
      ['shared/get', 500, [expect.stringContaining('detached: true')]],
      ['skipped/get', 500, [expect.stringContaining('detached: true')]],
    ])('answers %s with %i when another client that shares its call leaves', async (path, status, logged) => {
      const { open, request, upstream, seen, snapshot } = await start(Adapter, options);
      const leaving = open(`/${path.replace('skipped', 'shared')}`);
      const visit = await upstream.nextVisit();
      const staying = request(`/${path}`);
      await until(() => seen.sharers === 2);
      leaving.destroy();
      await until(() => snapshot('api').totals.ignored > 0);
      visit.response.end('token');
      expect([(await staying).status, seen.errors.map(String)]).toEqual([status, logged]);
      expect(snapshot('api').totals.failures).toBe(0);
    });

    it('is off by default', async () => {
      const closed = deferred();
      const guard = async (context) =>
        Boolean(context.switchToHttp().getRequest().socket.once('close', closed.resolve));
      const { open, upstream, seen } = await start(Adapter, { deadline: '1h' }, guard);
      const client = open('/wait');
      await upstream.nextVisit();
      client.destroy();
      await closed.promise;
      expect(seen.signals[0].aborted).toBe(false);
    });
  });

  it.each(['deadline', 'timeout'])('the %s leaves responses that have begun alone', async (limit) => {
    const { request, upstream, seen, snapshot, settled } = await start(Adapter, { [limit]: 300 });
    const [visit, ...responses] = await Promise.all([upstream.nextVisit(), request('/download'), request('/feed')]);
    await sleep(320);
    visit.response.end('last');
    seen.feed.next({ data: 'news' });
    seen.feed.complete();
    const bodies = await Promise.all(responses.map((response) => response.text()));
    expect(bodies).toEqual(['first, last', expect.stringMatching(/^\s*id: 1\ndata: news\s*$/)]);
    await settled();
    expect(snapshot('api').totals).toMatchObject({ successes: 2, failures: 0 });
  });

  it("an event stream that ends with a breaker's error does not name the breaker", async () => {
    const { request, seen } = await start(Adapter, {});
    const response = await request('/feed');
    seen.feed.error(new CircuitOpenError('ledger', 'open', 1000));
    expect(await response.text()).toMatch(/event: error\n(id: 1\n)?data: The service is unavailable for now/);
  });

  describe('deadlineHeader', () => {
    it.each([undefined, '1h'])('shortens the deadline %s, and counts against no circuit', async (deadline) => {
      const { request, seen, snapshot, settled } = await start(Adapter, { deadline, deadlineHeader: HEADER });
      expect((await request('/wait', { headers: { [HEADER]: '100' } })).status).toBe(504);
      await settled();
      expect(seen.signals[0].reason.timeoutMs).toBe(100);
      for (const name of ['api', 'model'])
        expect(snapshot(name).totals).toMatchObject({ failures: 0, opens: 0, ignored: 1 });
    });

    it('runs nothing when no time is left', async () => {
      const { request, seen } = await start(Adapter, { deadlineHeader: HEADER });
      expect([(await request('/wait', { headers: { [HEADER]: '0' } })).status, seen.signals]).toEqual([504, []]);
    });
  });
});

it.each(['60000', '9'.repeat(30), '', '-5', '5ms', '1e1', '0x10', 'NaN', '5, 6'])(
  "a header of %j leaves the app's own deadline in force, which counts",
  async (value) => {
    const { request, seen, snapshot } = await start(ExpressAdapter, { deadline: 100, deadlineHeader: HEADER });
    expect((await request('/wait', { headers: { [HEADER]: value } })).status).toBe(504);
    expect([seen.signals[0].reason.timeoutMs, snapshot('api').totals.opens]).toEqual([100, 1]);
  },
);

it("a caller's short deadline does not erase the last good answer", async () => {
  const { request, seen } = await start(ExpressAdapter, { deadlineHeader: HEADER });
  seen.path = '/200';
  await request('/price');
  seen.path = '/hang';
  expect((await request('/price', { headers: { [HEADER]: '50' } })).status).toBe(504);
  seen.path = '/reset';
  expect(await (await request('/price')).text()).toBe('body of 200');
});

it('the host of a detached call is told its deadline, and not that of a call around it', async () => {
  const server = await dependency();
  const { registry, fetch } = await httpApp({ named: [server], breakers: { job: {} }, deadlineHeader: HEADER });
  const job = registry.get('job');
  for (const deadline of [false, '1h']) {
    await job.execute(() => job.execute(() => fetch(server.url), { detached: true, deadline }), { deadline: '1m' });
  }
  const [none, own] = server.visits.map(({ headers }) => headers[HEADER.toLowerCase()]);
  expect([none, Math.round(own / 3_600_000)]).toEqual([undefined, 1]);
});

it("a method's deadline binds the methods that it calls", async () => {
  const work = jest.fn((signal) => once(signal, 'abort'));

  @Injectable()
  class Checkout {
    @CircuitBreaker('api', { deadline: 20 })
    async order() {
      return this.stock();
    }

    @CircuitBreaker('api', { retry: true })
    async stock(@Signal() signal?: AbortSignal) {
      return work(signal);
    }
  }
  const app = await boot({ providers: [Checkout] });
  await expect(app.get(Checkout).order()).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
  expect(work.mock.calls.map(([signal]) => signal.aborted)).toEqual([true]);
});

it.each([
  [{ deadlineHeader: 'x deadline' }, /deadlineHeader is .*expected the name of a header/],
  [{ abortOnDisconnect: 'maybe' }, /abortOnDisconnect is .*expected true or false/],
])('%j fails at boot', async (options, message) => {
  const provider = { provide: APP_INTERCEPTOR, useClass: CircuitBreakerInterceptor('api', options) };
  await expect(boot({ providers: [provider] })).rejects.toThrow(message);
});
