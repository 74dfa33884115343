// A real HTTP dependency on loopback. The path says how it answers.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { connect, createServer as createTcpServer, type AddressInfo, type Socket } from 'node:net';

export interface Visit {
  readonly socket: Socket;
  readonly response: ServerResponse;
  readonly closed: Promise<unknown>;
}

export interface Loopback {
  readonly url: string;
  readonly visits: Visit[];
  /** Resolves when the next request arrives. */
  nextVisit(): Promise<Visit>;
  close(): Promise<void>;
}

/**
 * `/hang` never answers and `/reset` drops the connection. `/<status>` answers, `/<status>/open` leaves the body
 * unfinished, and `/<status>/cut` drops the connection inside it. The query becomes the answer's headers.
 */
function answer(request: IncomingMessage, response: ServerResponse): void {
  const { pathname, searchParams } = new URL(request.url!, 'http://127.0.0.1');
  const [, status, body] = pathname.split('/');
  if (status === 'hang') return;
  if (status === 'reset') return void request.socket.destroy();
  response.writeHead(Number(status), Object.fromEntries(searchParams));
  if (body === undefined) response.end(`body of ${status}`);
  else response.write('start', () => body === 'cut' && request.socket.end());
}

export async function startLoopback(): Promise<Loopback> {
  const visits: Visit[] = [];
  const closings = new WeakMap<Socket, Promise<unknown>>();
  const server = createServer((request, response) => {
    visits.push({ socket: request.socket, response, closed: closings.get(request.socket)! });
    answer(request, response);
  });
  server.on('connection', (socket) => closings.set(socket, new Promise((closed) => socket.on('close', closed))));
  // Only a client ends a connection, so that a leaked one stays open.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    visits,
    nextVisit: () => once(server, 'request').then(() => visits.at(-1)!),
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

/**
 * An address that refuses connections. It is the near end of a connection that stays open, so no server can take its
 * port. That connection keeps no process alive.
 */
export async function stoppedUrl(): Promise<string> {
  const server = createTcpServer((farEnd) => farEnd.unref());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const nearEnd = connect({
    port: (server.address() as AddressInfo).port,
    host: '127.0.0.1',
    localAddress: '127.0.0.1',
  });
  await Promise.all([once(nearEnd, 'connect'), once(server, 'connection')]);
  server.close();
  return `http://127.0.0.1:${nearEnd.unref().localPort}`;
}
