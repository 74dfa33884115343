import { DynamoDBClient, TransactWriteItemsCommand } from '@aws-sdk/client-dynamodb';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { startLoopback, stoppedUrl, type Loopback } from '../support/loopback.js';
import { kindOf, retryAfterMsOf } from './kind-of.js';
import { shareErrorsWithNode } from './node-errors.js';

shareErrorsWithNode();

let server: Loopback;
beforeEach(async () => void (server = await startLoopback()));
afterEach(() => server.close());

async function write(endpoint: string, abortSignal?: AbortSignal): Promise<unknown> {
  const client = new DynamoDBClient({
    endpoint,
    region: 'local',
    credentials: { accessKeyId: 'none', secretAccessKey: 'none' },
    defaultsMode: 'standard',
    maxAttempts: 1,
  });
  return client
    .send(new TransactWriteItemsCommand({ TransactItems: [] }), { abortSignal })
    .finally(() => client.destroy());
}

function answeredWith(status: number, type: string, reasons: string[] = [], headers = {}): Promise<unknown> {
  const body = { __type: `com.amazonaws.dynamodb#${type}`, CancellationReasons: reasons.map((Code) => ({ Code })) };
  void server.nextVisit().then(({ response }) => response.writeHead(status, headers).end(JSON.stringify(body)));
  return write(`${server.url}/hang`);
}

it.each([
  ['failure', 500, 'InternalServerError', []],
  ['failure', 400, 'ThrottlingException', []],
  ['failure', 400, 'ProvisionedThroughputExceededException', []],
  ['failure', 400, 'TransactionCanceledException', ['TransactionConflict', 'ThrottlingError']],
  ['retry', 400, 'TransactionCanceledException', ['None', 'TransactionConflict']],
  ['retry', 400, 'TransactionConflictException', []],
  ['client-error', 400, 'TransactionCanceledException', ['ConditionalCheckFailed']],
  ['client-error', 400, 'ValidationException', []],
])('ends as %s for %i %s %j', async (kind, status, type, reasons) => {
  expect(await kindOf(() => answeredWith(status, type, reasons))).toBe(kind);
});

it("fails for a refused connection, a reset, and a gateway's error page", async () => {
  for (const url of [await stoppedUrl(), `${server.url}/reset`]) {
    expect([url, await kindOf(() => write(url))]).toEqual([url, 'failure']);
  }
  void server.nextVisit().then(({ response }) => response.writeHead(502).end('<html>Bad Gateway</html>'));
  expect(await kindOf(() => write(`${server.url}/hang`))).toBe('failure');
});

it("tells a timeout from a caller's abort", async () => {
  const caller = new AbortController();
  void server.nextVisit().then(() => caller.abort());
  expect(await kindOf(() => write(`${server.url}/hang`, caller.signal))).toBe('cancelled');
  expect(await kindOf(() => write(`${server.url}/hang`, AbortSignal.timeout(20)))).toBe('timeout');
});

it('reads Retry-After', async () => {
  expect(await retryAfterMsOf(answeredWith(503, 'ServiceUnavailable', [], { 'retry-after': '2' }))).toBe(2000);
});
