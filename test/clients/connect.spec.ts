import { create, createFileRegistry } from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';
import { createClient, type CallOptions } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-node';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { startLoopback, stoppedUrl, type Loopback } from '../support/loopback.js';
import { kindOf, retryAfterMsOf } from './kind-of.js';

const proto = create(FileDescriptorProtoSchema, {
  name: 'test.proto',
  syntax: 'proto3',
  messageType: [{ name: 'Nothing' }],
  service: [{ name: 'Dependency', method: [{ name: 'Ask', inputType: '.Nothing', outputType: '.Nothing' }] }],
});
const service = createFileRegistry(proto, () => undefined).getService('Dependency')!;

let server: Loopback;
beforeEach(async () => void (server = await startLoopback()));
afterEach(() => server.close());

function ask(baseUrl: string, options?: CallOptions): Promise<unknown> {
  const client = createClient(service, createConnectTransport({ baseUrl, httpVersion: '1.1' }));
  return client.ask!({}, options);
}

function answeredWith(status: number, code: string, headers = {}): Promise<unknown> {
  void server.nextVisit().then(({ response }) => {
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify({ code }));
  });
  return ask(`${server.url}/hang`);
}

it.each([
  ['failure', 503, 'unavailable'],
  ['client-error', 404, 'not_found'],
  ['client-error', 409, 'aborted'],
])('ends as %s for %i %s', async (kind, status, code) => {
  expect(await kindOf(() => answeredWith(status, code))).toBe(kind);
});

it('fails for a refused connection, and for a reset, which Connect calls ABORTED', async () => {
  for (const url of [await stoppedUrl(), `${server.url}/reset`]) expect(await kindOf(() => ask(url))).toBe('failure');
});

it("tells a timeout from a caller's abort, though Connect calls both CANCELED", async () => {
  const caller = new AbortController();
  void server.nextVisit().then(() => caller.abort());
  expect(await kindOf(() => ask(`${server.url}/hang`, { signal: caller.signal }))).toBe('cancelled');
  expect(await kindOf(() => ask(`${server.url}/hang`, { signal: AbortSignal.timeout(20) }))).toBe('timeout');
  expect(await kindOf(() => ask(`${server.url}/hang`, { timeoutMs: 20 }))).toBe('timeout');
});

it.each([{ 'grpc-retry-pushback-ms': '2000' }, { 'retry-after': '2' }])('waits 2 s after %j', async (headers) => {
  expect(await retryAfterMsOf(answeredWith(503, 'unavailable', headers))).toBe(2000);
});
