import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { getEventListeners, once } from 'node:events';
import { createServer, get } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { breakerWith } from '../../../../test/support/calls.js';

const server = createServer((request, response) =>
  request.url === '/whole' ? response.end('all') : response.write('a'),
);
const url = (path: string) => `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`;

beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => server.close().closeAllConnections());

describe.each([
  ['a Response', (path, signal) => fetch(url(path), { signal }), (answer) => answer.text()],
  [
    "Node's answer",
    (path, signal) => new Promise((resolve) => get(url(path), { signal }, resolve).on('error', () => {})),
    text,
  ],
])("when a call has returned %s, the caller's signal", (_, send, read) => {
  const call = (path: string, signal: AbortSignal) =>
    breakerWith().execute((own) => send(path, own.signal), { signal });

  it('still stops the body and closes its connection', async () => {
    const caller = new AbortController();
    const closed = once(server, 'request').then(([, response]) => once(response, 'close'));
    const reading = read(await call('/endless', caller.signal));
    caller.abort();
    await expect(reading).rejects.toMatchObject({ message: expect.stringContaining('aborted') });
    await closed;
  });

  it('is let go once the body is read', async () => {
    const { signal } = new AbortController();
    expect(await read(await call('/whole', signal))).toBe('all');
    await setImmediate();
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });
});
