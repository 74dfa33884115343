import { expect, it } from '@jest/globals';
import { Catch, UseFilters, UseGuards, UseInterceptors } from '@nestjs/common';
import { WsAdapter } from '@nestjs/platform-ws';
import { MessageBody, SubscribeMessage, WebSocketGateway, WsException } from '@nestjs/websockets';
import { CircuitBreakerExceptionFilter, CircuitBreakerInterceptor, CircuitOpenError } from 'nestjs-firebreak';
import { once } from 'node:events';
import { WebSocket } from 'ws';
import { CODES, Refusing, RefusingGuard, refusingRoot } from './refusing.js';
import { closedAfterTest, serve } from './support.js';

function filterFor(type) {
  @Catch(type)
  class Filter {
    catch(error, host) {
      const client = host.switchToWs().getClient();
      client.send(JSON.stringify({ caught: type.name, state: error.state }));
    }
  }
  return Filter;
}

@WebSocketGateway()
class Gateway {
  constructor(private readonly refusing: Refusing) {}

  @SubscribeMessage('handler')
  handler(@MessageBody() code) {
    return this.refusing.with(code);
  }

  @SubscribeMessage('guard')
  @UseGuards(RefusingGuard)
  guard() {}

  @SubscribeMessage('bound')
  @UseGuards(RefusingGuard)
  @UseFilters(CircuitBreakerExceptionFilter)
  bound() {}

  @SubscribeMessage('WsException')
  @UseFilters(filterFor(WsException))
  theirs() {
    return this.refusing.with('CIRCUIT_OPEN');
  }

  @SubscribeMessage('CircuitOpenError')
  @UseFilters(filterFor(CircuitOpenError))
  ours() {
    return this.refusing.with('CIRCUIT_OPEN');
  }
}

@WebSocketGateway()
@UseInterceptors(CircuitBreakerInterceptor('RATE_LIMITED'))
class Shedding {
  @SubscribeMessage('shedding')
  shedding() {
    return { event: 'ok' };
  }
}

async function connect(gateway = Gateway) {
  const metadata = { imports: [refusingRoot()], providers: [Refusing, gateway] };
  const { url } = await serve(metadata, undefined, (app) => app.useWebSocketAdapter(new WsAdapter(app)));
  const socket = closedAfterTest(new WebSocket(url.replace('http', 'ws')));
  await once(socket, 'open');
  return async (event, data?) => {
    socket.send(JSON.stringify({ event, data }));
    return JSON.parse(String((await once(socket, 'message'))[0]));
  };
}

it("a gateway's client gets the code in an exception event, from handlers and guards", async () => {
  const send = await connect();
  for (const code of CODES) {
    expect(await send('handler', code)).toMatchObject({ event: 'exception', data: { status: 'error', code } });
  }
  const answer = await send('guard');
  expect(answer.data).toMatchObject({ code: 'CIRCUIT_OPEN', retryAfterMs: expect.any(Number) });
  expect((await send('bound')).data).toMatchObject({ code: 'CIRCUIT_OPEN' });
  expect(JSON.stringify(answer)).not.toMatch(/secret|tenant/);
});

it("the refusal of a gateway's own CircuitBreakerInterceptor has its code", async () => {
  const send = await connect(Shedding);
  expect([await send('shedding'), await send('shedding')]).toMatchObject([
    { event: 'ok' },
    { data: { code: 'RATE_LIMITED' } },
  ]);
});

it("a gateway's own filter gets the error as it is", async () => {
  const send = await connect();
  expect(await send('CircuitOpenError')).toEqual({ caught: 'CircuitOpenError', state: 'open' });
  expect(await send('WsException')).toMatchObject({ data: { code: 'CIRCUIT_OPEN' } });
});
