import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { Client, credentials, Metadata, Server, ServerCredentials, type ServerUnaryCall } from '@grpc/grpc-js';
import { EventEmitter, once } from 'node:events';
import { promisify } from 'node:util';
import { breakerWith, outcomeOf } from '../support/calls.js';
import { stoppedUrl } from '../support/loopback.js';
import { verdictOn } from '../support/verdict.js';
import { kindOf } from './kind-of.js';

/** With no code, the server never answers. */
type Ask = { code?: number; pushback?: string };

const PATH = '/test.Dependency/Ask';
const encode = (value: unknown) => Buffer.from(JSON.stringify(value));
const decode = (bytes: Buffer) => JSON.parse(bytes.toString());
const connect = (address: string) => new Client(address, credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });

const server = new Server();
const arrivals = new EventEmitter();
let client: Client;

function ask(message: Ask, options: { deadline?: number; signal?: AbortSignal } = {}, through = client) {
  return new Promise((resolve, reject) => {
    const call = through.makeUnaryRequest(
      PATH,
      encode,
      decode,
      message,
      { deadline: options.deadline },
      (error, value) => (error ? reject(error) : resolve(value)),
    );
    options.signal?.addEventListener('abort', () => call.cancel());
  });
}

beforeAll(async () => {
  const handle = (call: ServerUnaryCall<Ask, object>, answer: (error: object) => void) => {
    arrivals.emit('call', call);
    const { code, pushback } = call.request;
    const metadata = new Metadata();
    if (pushback !== undefined) metadata.set('grpc-retry-pushback-ms', pushback);
    if (code !== undefined) answer({ code, details: 'as asked', metadata });
  };
  server.register(PATH, handle, encode, decode, 'unary');
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', ServerCredentials.createInsecure());
  client = connect(`127.0.0.1:${port}`);
});

afterAll(() => {
  client.close();
  server.forceShutdown();
});

it.each([
  ['failure', [2, 8, 13, 14, 15]],
  ['timeout', [4]],
  ['ignored', [1]],
  ['success', [3, 5, 6, 7, 9, 10, 11, 12, 16]],
])('counts as %s: %j', async (verdict, codes) => {
  for (const code of codes) expect([code, await verdictOn(() => ask({ code }))]).toEqual([code, verdict]);
});

it("counts the client's own deadline as a timeout, and ignores its own cancellation", async () => {
  const caller = new AbortController();
  arrivals.once('call', () => caller.abort());
  expect(await verdictOn(() => ask({}, { signal: caller.signal }))).toBe('ignored');
  expect(await verdictOn(() => ask({}, { deadline: Date.now() + 20 }))).toBe('timeout');
});

it('counts our timeout as one, though the call that it cancels ends with CANCELLED', async () => {
  const breaker = breakerWith({ timeout: 20 });
  let work!: Promise<unknown>;
  expect(await outcomeOf(breaker.execute(({ signal }) => (work = ask({}, { signal }))))).toMatchObject({
    timeoutMs: 20,
  });
  expect(await outcomeOf(work)).toMatchObject({ code: 1 });
  expect(breaker.snapshot().totals).toMatchObject({ timeouts: 1, ignored: 0 });
});

it('cancels the call on the server when the caller aborts', async () => {
  const caller = new AbortController();
  const result = outcomeOf(
    breakerWith().execute(({ signal }) => ask({ pushback: '0' }, { signal }), { signal: caller.signal }),
  );
  let call: ServerUnaryCall<Ask, object>;
  do [call] = await once(arrivals, 'call');
  while (call.request.pushback === undefined);
  caller.abort('left');
  await once(call, 'cancelled');
  expect(await result).toBe('left');
});

it.each([
  ['1', 3],
  ['10001', 1],
  ['-1', 1],
])('with a pushback of %s ms makes %i attempts', async (pushback, attempts) => {
  const breaker = breakerWith({ retry: { delay: 0 } });
  await outcomeOf(breaker.execute(() => ask({ code: 14, pushback })));
  expect(breaker.snapshot().totals.failures).toBe(attempts);
});

it('fails when no server can be reached', async () => {
  const unreachable = connect(new URL(await stoppedUrl()).host);
  expect(await kindOf(() => ask({}, {}, unreachable))).toBe('failure');
  unreachable.close();
});

it('blames the method for a message that is too large, or that cannot be serialized', async () => {
  expect(await kindOf(() => ask({ pushback: '0'.repeat(5_000_000) }))).toBe('bug');
  expect(await kindOf(() => ask({ code: 1n as never }))).toBe('bug');
});

// This one is last, because it stops the server.
it('fails when the server shuts down during the call, though the status is CANCELLED', async () => {
  arrivals.once('call', () => server.forceShutdown());
  expect(await kindOf(() => ask({}))).toBe('failure');
});
