import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';

export type Condition = 'healthy' | 'slow' | 'failing' | 'hanging';

/** Noticeable, but inside every timeout. */
const SLOW_MS = 700;

/** A dependency on a loopback port of its own, which misbehaves on request. */
export class FakeServer {
  condition: Condition = 'healthy';
  /** Requests that have reached it. */
  calls = 0;
  /** Of those, how many are neither answered nor given up by their caller. */
  waiting = 0;
  private readonly server = createServer((request, response) => this.handle(request, response));

  constructor(private readonly answer: (query: URLSearchParams) => unknown) {}

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  async start(): Promise<void> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
  }

  async stop(): Promise<void> {
    this.server.close().closeAllConnections();
    await once(this.server, 'close');
  }

  private handle(request: IncomingMessage, response: ServerResponse): void {
    this.calls++;
    this.waiting++;
    response.on('close', () => this.waiting--);
    const query = new URLSearchParams(request.resume().url?.split('?')[1]);
    const reply = (status: number, body: unknown): void => {
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    };

    if (this.condition === 'healthy') reply(200, this.answer(query));
    if (this.condition === 'slow') setTimeout(reply, SLOW_MS, 200, this.answer(query));
    if (this.condition === 'failing') reply(500, { message: 'Something broke.' });
  }
}
