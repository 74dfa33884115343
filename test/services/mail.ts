// What the specs of all consumers share: a mail API on loopback, its client, and the outages that no mail may be lost in.
import { expect, it } from '@jest/globals';
import { Inject, Injectable } from '@nestjs/common';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Signal, CircuitBreaker } from 'nestjs-firebreak';
import { closedAfterTest, registryOf, root } from '../nest/support.js';
import { freePort } from '../support/redis-server.js';
import { until } from '../support/until.js';

export class MailApi {
  readonly sent: string[] = [];
  /** One entry for each time that a broker handed a job to a consumer. */
  readonly pickups: string[] = [];
  isHung = false;
  private readonly server = createServer(({ url }, response) => {
    if (this.isHung) return;
    if (url !== '/nobody') this.sent.push(url.slice(1));
    response.writeHead(url === '/nobody' ? 422 : 204).end();
  });

  constructor(private readonly port: number) {}

  async send(to: string, signal?: AbortSignal) {
    const response = await fetch(`http://127.0.0.1:${this.port}/${to}`, { signal });
    if (!response.ok) throw Object.assign(new Error('not sent'), { response });
  }

  async listen() {
    if (!this.server.listening) await once(this.server.listen(this.port, '127.0.0.1'), 'listening');
  }

  close() {
    this.server.close().closeAllConnections();
  }
}

@Injectable()
export class Mailer {
  constructor(@Inject(MailApi) private readonly api: MailApi) {}

  @CircuitBreaker('mail', { waitWhileOpen: '10m', retry: true })
  async send(to: string, @Signal() signal?: AbortSignal) {
    await this.api.send(to, signal);
  }
}

/** The API refuses connections until it is told to listen. */
export async function stoppedApi() {
  return closedAfterTest(new MailApi(await freePort()));
}

export function mailModule(api: MailApi, { imports = [], providers = [], controllers = [] }) {
  // Short times, so that a few seconds hold many probes.
  const mail = { timeout: '1s', retry: { maxDelay: 300 } };
  return {
    imports: [root({ breakers: { mail } }), ...imports],
    providers: [{ provide: MailApi, useValue: api }, Mailer, ...providers],
    controllers,
  };
}

/** `openQueue` gives `{ add(people), start(api, concurrency), isEmpty() }`, where `start` boots a consumer. */
export function itLosesNothing(openQueue) {
  const people = Array.from({ length: 50 }, (_, index) => `person-${index}`).sort();
  const mostPickups = ({ pickups }) => Math.max(...people.map((to) => pickups.filter((each) => each === to).length));

  /** Starts a consumer, and waits until its jobs have failed more often than they have attempts, or are all waiting. */
  async function suffer(queue, api, concurrency) {
    const app = await queue.start(api, concurrency);
    await until(() => {
      const { queued, totals } = registryOf(app).get('mail').snapshot();
      return totals.failures >= concurrency + 3 && queued >= Math.max(1, concurrency - 1);
    });
    return app;
  }

  async function recover(queue, api, app) {
    api.isHung = false;
    await api.listen();
    await until(() => new Set(api.sent).size === people.length);
    await until(() => registryOf(app).get('mail').snapshot().inFlight === 0);
    await app.close();
    // On a busy machine a call may time out after it has arrived, and so be sent twice.
    expect([[...new Set(api.sent)].sort(), await queue.isEmpty()]).toEqual([people, true]);
  }

  it.each([
    ['refuses connections', 1],
    ['refuses connections', 40],
    ['hangs', 40],
  ])('while the API %s, %d at a time: none is lost, and each is picked up once', async (fault, concurrency) => {
    const [queue, api] = [await openQueue(), await stoppedApi()];
    if ((api.isHung = fault === 'hangs')) await api.listen();
    await queue.add(people);
    await recover(queue, api, await suffer(queue, api, concurrency));
    expect(mostPickups(api)).toBe(1);
  });

  it.each([1, 40])('a deploy in an outage, %d at a time: none is lost or picked up thrice', async (concurrency) => {
    const [queue, api] = [await openQueue(), await stoppedApi()];
    await queue.add(people);
    await (await suffer(queue, api, concurrency)).close();
    await recover(queue, api, await suffer(queue, api, concurrency));
    expect(mostPickups(api)).toBe(2);
  });

  it('one that the API rejects is picked up once, and holds up no other', async () => {
    const [queue, api] = [await openQueue(), await stoppedApi()];
    await api.listen();
    await queue.add(['nobody', 'ann']);
    await queue.start(api, 1);
    await until(() => api.sent.length > 0);
    expect(api.pickups).toEqual(['nobody', 'ann']);
  });
}
