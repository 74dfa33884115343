import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import axios from 'axios';
import { CallTimeoutError } from 'nestjs-firebreak';
import { firstValueFrom } from 'rxjs';
import { fromFetch } from 'rxjs/fetch';
import { request } from 'undici';
import { breakerWith, outcomeOf } from '../support/calls.js';
import { startLoopback, stoppedUrl, type Loopback } from '../support/loopback.js';
import { verdictOn } from '../support/verdict.js';
import { rig, WAYS_WITH_SIGNALS } from '../support/ways.js';

type Get = (url: string, signal?: AbortSignal) => Promise<unknown>;

const CLIENTS: { name: string; get: Get; read: Get; stream: Get }[] = [
  {
    name: 'fetch',
    get: (url, signal) => fetch(url, { signal }),
    read: async (url) => (await fetch(url)).text(),
    stream: (url, signal) => fetch(url, { signal }),
  },
  {
    name: 'undici',
    get: (url, signal) => request(url, { signal }),
    read: async (url) => (await request(url)).body.text(),
    stream: (url, signal) => request(url, { signal }),
  },
  {
    name: 'axios',
    get: (url, signal) => axios.get(url, { signal, proxy: false }),
    read: (url) => axios.get(url, { proxy: false }),
    stream: (url, signal) => axios.get(url, { signal, proxy: false, responseType: 'stream' }),
  },
];

let server: Loopback;
beforeEach(async () => void (server = await startLoopback()));
afterEach(() => server.close());

describe.each(CLIENTS)('$name', ({ get, read, stream }) => {
  it.each([
    ['failure', [408, 429, 500, 502, 503, 504, 599]],
    ['success', [200, 204, 400, 401, 403, 404, 409, 422, 499]],
  ])('counts as a %s: %j', async (verdict, statuses) => {
    for (const status of statuses) {
      expect([status, await verdictOn(() => get(`${server.url}/${status}`))]).toEqual([status, verdict]);
    }
  });

  it('counts a connection that is refused, reset or lost inside the body as a failure', async () => {
    for (const url of [await stoppedUrl(), `${server.url}/reset`, `${server.url}/200/cut`]) {
      expect([url, await verdictOn(() => read(url))]).toEqual([url, 'failure']);
    }
  });

  it("counts the client's own AbortSignal.timeout() as a timeout, and ignores a plain abort", async () => {
    const caller = new AbortController();
    void server.nextVisit().then(() => caller.abort());
    expect(await verdictOn(() => get(`${server.url}/hang`, caller.signal))).toBe('ignored');
    expect(await verdictOn(() => get(`${server.url}/hang`, AbortSignal.timeout(20)))).toBe('timeout');
  });

  it.each([
    ['0', 3],
    ['11', 1],
    ['Fri, 01 Jan 2100 00:00:00 GMT', 1],
  ])('with Retry-After: %s makes %i requests', async (wait, requests) => {
    await outcomeOf(breakerWith({ retry: { delay: 0 } }).execute(() => get(`${server.url}/429?retry-after=${wait}`)));
    expect(server.visits).toHaveLength(requests);
  });

  describe.each(WAYS_WITH_SIGNALS)('through $name', (way) => {
    it('closes the socket at the timeout, and counts that once', async () => {
      const { breaker, call } = rig(way, { timeout: 25, trip: false });
      let calls = 0;
      // On a loaded machine the time may be up before the request has left.
      do {
        calls++;
        expect(await call((signal) => get(`${server.url}/hang`, signal))).toBeInstanceOf(CallTimeoutError);
      } while (server.visits.length === 0);
      await Promise.all(server.visits.map(({ closed }) => closed));
      expect(breaker.snapshot().totals).toMatchObject({ failures: calls, timeouts: calls, ignored: 0 });
    });

    it('closes the socket when the caller aborts', async () => {
      const caller = new AbortController();
      const result = rig(way).call((signal) => get(`${server.url}/hang`, signal), caller.signal);
      const { closed } = await server.nextVisit();
      caller.abort('left');
      expect(await result).toBe('left');
      await closed;
    });

    it('releases the bodies of attempts that a retry or a fallback replaced', async () => {
      const { call } = rig(way, { retry: { delay: 0 } }, { fallback: () => 'spare' });
      // Held, so that it is not the garbage collector that closes them.
      const held: unknown[] = [];
      const work = (signal: AbortSignal) => (held[held.length] = stream(`${server.url}/503/open`, signal));
      expect(await call(work)).toBe('spare');
      expect(await Promise.all(server.visits.map(({ closed }) => closed))).toHaveLength(held.length);
      expect(held).toHaveLength(3);
    });
  });
});

describe.each(WAYS_WITH_SIGNALS)('a Response through $name', (way) => {
  it.each([200, 503])('with status %i reaches the caller unread, and its body can come later', async (status) => {
    const { strictCall } = rig(way, { retry: { delay: 0 } });
    const response = (await strictCall((signal) => fetch(`${server.url}/${status}/open`, { signal }))) as Response;
    expect([response.status, response.bodyUsed]).toEqual([status, false]);
    server.visits.at(-1)!.response.end(' and end');
    expect(await response.text()).toBe('start and end');
  });

  it('is judged as the cause of an error, and released unless the caller gets it', async () => {
    const { call } = rig(way, { retry: { delay: 0 } });
    const statuses = [503, 503, 404];
    const held: Response[] = [];
    const error = await call(async () => {
      held.push(await fetch(`${server.url}/${statuses.shift()}/open`));
      throw new Error('no quote', { cause: held.at(-1) });
    });
    await Promise.all(server.visits.slice(0, 2).map(({ closed }) => closed));
    expect((error as Error).cause).toMatchObject({ status: 404, bodyUsed: false });
  });

  it('stays readable when the circuit opens before its retry', async () => {
    const { strictCall } = rig(way, { retry: true, trip: { consecutiveFailures: 1 } });
    const response = (await strictCall(() => fetch(`${server.url}/500`))) as Response;
    expect(await response.text()).toBe('body of 500');
  });

  it.each<[string, (response: Response) => unknown]>([
    ['returns it', (response) => response],
    ['throws it back', (response) => Promise.reject(response)],
    ['reads it', async (response) => new Response(await response.text())],
    ['passes its body on', (response) => new Response(response.body)],
  ])('stays readable when the fallback %s', async (_, fallback) => {
    const { strictCall } = rig(way, {}, { fallback: fallback as () => unknown });
    expect(await ((await strictCall(() => fetch(`${server.url}/500`))) as Response).text()).toBe('body of 500');
  });

  it("stays readable as the cause of the fallback's error", async () => {
    const { call } = rig(way, {}, { fallback: (cause) => Promise.reject(new Error('no quotes', { cause })) });
    const { cause } = (await call(() => fetch(`${server.url}/500`))) as { cause: Response };
    expect(await cause.text()).toBe('body of 500');
  });
});

it('releases a Response that comes after its caller has gone', async () => {
  const caller = new AbortController();
  let held: unknown;
  const result = outcomeOf(
    breakerWith().execute(() => (held = fetch(`${server.url}/hang`)), { signal: caller.signal }),
  );
  const { response, closed } = await server.nextVisit();
  caller.abort();
  await result;
  response.write('late');
  await closed;
  expect(await held).toMatchObject({ status: 200 });
});

it("counts axios's and undici's own timeouts as timeouts", async () => {
  expect(await verdictOn(() => axios.get(`${server.url}/hang`, { timeout: 20, proxy: false }))).toBe('timeout');
  expect(await verdictOn(() => request(`${server.url}/hang`, { headersTimeout: 1 }))).toBe('timeout');
});

it('leaves the body of a Response readable after firstValueFrom', async () => {
  const observable = breakerWith().observe(({ signal }) => fromFetch(`${server.url}/200/open`, { signal }));
  const response = await firstValueFrom(observable);
  server.visits[0]!.response.end(' and end');
  expect(await response.text()).toBe('start and end');
});
