import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { CallTimeoutError } from 'nestjs-firebreak';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { never } from '../../../../test/support/calls.js';
import { rig, WAYS } from '../../../../test/support/ways.js';

const LIMIT_MS = 50;
const server = createServer();
let near: Socket;
let far: Socket;

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  near = connect((server.address() as AddressInfo).port, '127.0.0.1').setMaxListeners(0);
  [[far]] = await Promise.all([once(server, 'connection'), once(near, 'connect')]);
  far.setNoDelay();
});

afterAll(() => {
  near.destroy();
  far.destroy();
  server.close();
});

function block(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

describe.each(WAYS)('after the event loop was blocked, through $name', (way) => {
  it.each(['timeout', 'deadline'])('answers that were waiting on the socket beat the %s', async (limit) => {
    const { call, breaker } = rig(way, { [limit]: LIMIT_MS });
    // From here the loop runs its timers before it reads any socket.
    await nextTurn();
    const calls = Array.from({ length: 50 }, () => call(() => once(near, 'data').then(String)));
    far.write('ok');
    block(2 * LIMIT_MS);
    expect(await Promise.all(calls)).toEqual(Array(50).fill('ok'));
    expect(breaker.state).toBe('closed');
  });

  it('a call with no answer still times out', async () => {
    const result = rig(way, { timeout: LIMIT_MS }).call(never);
    block(2 * LIMIT_MS);
    expect(await result).toBeInstanceOf(CallTimeoutError);
  });
});
