import { expect, it } from '@jest/globals';
import { Catch, UseFilters, UseGuards } from '@nestjs/common';
import { WsAdapter } from '@nestjs/platform-ws';
import { MessageBody, SubscribeMessage, WebSocketGateway, WsException } from '@nestjs/websockets';
import { CircuitOpenError } from 'nestjs-firebreak';
import { once } from 'node:events';
import { WebSocket } from 'ws';
import { CODES, Refusing, RefusingGuard, refusingRoot } from './refusing.js';
import { closedAfterTest, serve } from './support.js';

function filterFor(type) {
  @Catch(type)
  class Filter {
    catch(error, host) {
      const client = host.switchToWs().getClient();
      client.send(JSON.stringify({ caught: error.constructor.name }));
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

  @SubscribeMessage('WsException')
  @UseGuards(RefusingGuard)
  @UseFilters(filterFor(WsException))
  theirs() {}

  @SubscribeMessage('CircuitOpenError')
  @UseFilters(filterFor(CircuitOpenError))
  ours() {
    return this.refusing.with('CIRCUIT_OPEN');
  }
}

async function connect() {
  const metadata = { imports: [refusingRoot()], providers: [Refusing, Gateway] };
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
  expect(JSON.stringify(answer)).not.toMatch(/secret|tenant/);
});

it.each(['WsException', 'CircuitOpenError'])("a gateway's filter for %s answers", async (caught) => {
  expect(await (await connect())(caught)).toEqual({ caught });
});
