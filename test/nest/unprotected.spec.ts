// Code that uses no breaker runs exactly as it would without the module.
import { describe, expect, it } from '@jest/globals';
import { ApolloDriver } from '@nestjs/apollo';
import { Controller, ForbiddenException, Get, Res, Sse, StreamableFile, UseGuards } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { GraphQLModule, Query, Resolver } from '@nestjs/graphql';
import { EventPattern, GrpcMethod, GrpcStreamCall, MessagePattern, RpcException, Server } from '@nestjs/microservices';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { WsAdapter } from '@nestjs/platform-ws';
import { SubscribeMessage, WebSocketGateway, WsException } from '@nestjs/websockets';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { firstValueFrom, isObservable, of, throwError } from 'rxjs';
import { WebSocket } from 'ws';
import { outcomeOf } from '../support/calls.js';
import { serveGrpc } from './grpc.js';
import { closedAfterTest, compile, listen, root } from './support.js';

/** Runs the program without the module and with it, and returns what both runs gave. */
async function sameEitherWay(program) {
  const without = await program([]);
  expect(await program([root()])).toEqual(without);
  return without;
}

async function answerOf(response) {
  const { date, ...headers } = Object.fromEntries(response.headers);
  return { status: response.status, headers, body: await response.text() };
}

/** Nest sends a stream's headers from a timer, which this outlasts. */
const lookUp = () => sleep(5);

@Controller()
class Routes {
  @Get('value')
  value() {
    return of(1, { id: 2 });
  }

  @Get('thrown')
  thrown() {
    throw new ForbiddenException();
  }

  @Get('guarded')
  @UseGuards({ canActivate: () => false })
  guarded() {}

  @Get('manual')
  manual(@Res() response) {
    response.status(202).send('by hand');
  }

  @Get('file')
  file() {
    return new StreamableFile(Readable.from(['a,b', '\n1,2']), { type: 'text/csv' });
  }

  @Sse('denied')
  async denied() {
    await lookUp();
    throw new ForbiddenException();
  }

  @Sse('tagged')
  async tagged(@Res({ passthrough: true }) response) {
    await lookUp();
    response.header('x-run', '7');
    return of({ data: 'hello' });
  }
}

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])('on %s', (_, Adapter) => {
  const teapot = { catch: (_error, host) => void host.switchToHttp().getResponse().status(418).send('tea') };

  it.each([
    ['no filter', [], 403, 404],
    ['a global filter', [{ provide: APP_FILTER, useValue: teapot }], 418, 418],
  ])('routes, files and event streams answer the same, with %s', async (_, providers, denied, missing) => {
    const statuses = {
      value: 200,
      thrown: denied,
      guarded: denied,
      manual: 202,
      file: 200,
      denied,
      tagged: 200,
      missing,
    };
    const answers = await sameEitherWay(async (imports) => {
      const { request } = await listen({ imports, controllers: [Routes], providers }, new Adapter());
      return Promise.all(Object.keys(statuses).map((path) => request(`/${path}`).then(answerOf)));
    });
    expect(answers.map(({ status }) => status)).toEqual(Object.values(statuses));
  });
});

it('resolvers answer the same', async () => {
  @Resolver()
  class Queries {
    @Query()
    value() {
      return 'fine';
    }

    @Query()
    thrown() {
      throw new ForbiddenException();
    }
  }
  const { body } = await sameEitherWay(async (imports) => {
    const typeDefs = 'type Query { value: String, thrown: String }';
    const graphql = GraphQLModule.forRoot({ driver: ApolloDriver, typeDefs, includeStacktraceInErrorResponses: false });
    const { request } = await listen({ imports: [...imports, graphql], providers: [Queries] });
    const headers = { 'content-type': 'application/json' };
    return answerOf(await request('/graphql', { method: 'POST', headers, body: '{"query":"{ value thrown }"}' }));
  });
  expect(JSON.parse(body)).toMatchObject({ data: { value: 'fine' }, errors: [{ message: 'Forbidden' }] });
});

it('gateways answer the same', async () => {
  @WebSocketGateway()
  class Gateway {
    @SubscribeMessage('value')
    value() {
      return { event: 'value', data: 1 };
    }

    @SubscribeMessage('thrown')
    thrown() {
      throw new WsException('no');
    }
  }
  const answers = await sameEitherWay(async (imports) => {
    const useWs = (app) => app.useWebSocketAdapter(new WsAdapter(app));
    const { url } = await listen({ imports, providers: [Gateway] }, undefined, useWs);
    const socket = closedAfterTest(new WebSocket(url.replace('http', 'ws')));
    await once(socket, 'open');
    const send = async (event) => {
      socket.send(JSON.stringify({ event }));
      return JSON.parse(String(await once(socket, 'message').then(([data]) => data)));
    };
    return [await send('value'), await send('thrown')];
  });
  expect(answers).toMatchObject([{ data: 1 }, { event: 'exception', data: { message: 'no' } }]);
});

it('gRPC methods and stream calls answer the same', async () => {
  @Controller()
  class Shop {
    @GrpcMethod()
    handler(request) {
      return request;
    }

    @GrpcMethod()
    guarded() {
      throw new RpcException({ code: 7, message: 'no' });
    }

    @GrpcStreamCall()
    echo(call) {
      call.on('data', (request) => call.write(request)).on('end', () => call.end());
    }
  }
  const answers = await sameEitherWay(async (imports) => {
    const client = await serveGrpc(await compile({ imports, controllers: [Shop] }));
    const call = (method) =>
      new Promise((resolve) => client[method]({ code: 'a' }, (error, reply) => resolve(error?.message ?? reply)));
    return [await call('handler'), await call('guarded'), await client.echo().end({ code: 'b' }).toArray()];
  });
  expect(answers).toEqual([{ code: 'a' }, '7 PERMISSION_DENIED: no', [{ code: 'b' }]]);
});

it('a custom transport that only awaits its handlers has them run, and gets the same results', async () => {
  class Bus extends Server {
    listen(done) {
      done();
    }

    close() {}
  }
  @Controller()
  class Orders {
    placed = 0;

    @EventPattern('place')
    async place() {
      this.placed++;
    }

    @MessagePattern('count')
    count() {
      return this.placed;
    }

    @MessagePattern('thrown')
    thrown() {
      throw new RpcException('no');
    }
  }
  const answers = await sameEitherWay(async (imports) => {
    const strategy = new Bus();
    const filter = { provide: APP_FILTER, useValue: { catch: (error) => throwError(() => `own ${error.message}`) } };
    const module = await compile({ imports, controllers: [Orders], providers: [filter] });
    await closedAfterTest(module.createNestMicroservice({ strategy })).listen();
    const send = (pattern) => strategy.getHandlerByPattern(pattern)({});
    const results = [await send('place'), await send('count'), await outcomeOf(firstValueFrom(await send('thrown')))];
    return results.map((result) => (isObservable(result) ? 'an Observable' : result));
  });
  expect(answers).toEqual([undefined, 1, 'own no']);
});
