import { describe, expect, it, jest } from '@jest/globals';
import type { BreakerOptions } from 'nestjs-firebreak';
import { Metadata } from '@grpc/grpc-js';
import { breakerWith, never, outcomeOf, pass } from '../../../../test/support/calls.js';
import { fail, httpError, rig, useFakeTimers, WAYS, type Way } from '../../../../test/support/ways.js';

useFakeTimers();

/** The waits between the attempts of one call that always throws `error`. */
async function waitsOf(way: Way, options: BreakerOptions, error: unknown = new Error('down')) {
  const starts: number[] = [];
  const result = rig(way, { trip: false, ...options }).call(() => (starts.push(Date.now()), Promise.reject(error)));
  await pass(3_600_000);
  expect(await result).toBe(error);
  return starts.slice(1).map((at, index) => at - starts[index]!);
}

describe.each(WAYS)('through $name', (way) => {
  it.each<[BreakerOptions, number[]]>([
    [{}, []],
    [{ retry: false }, []],
    [{ retry: { attempts: 1 } }, []],
    [{ retry: { jitter: false } }, [100, 200]],
    [{ retry: { attempts: 5, delay: 10, factor: 3, maxDelay: 200, jitter: false } }, [10, 30, 90, 200]],
    [{ retry: { attempts: 4, delay: '4s', jitter: false } }, [4000, 8000, 10_000]],
    [{ retry: { jitter: false }, deadline: 301 }, [100, 200]],
    [{ retry: { jitter: false }, deadline: 300 }, [100]],
    [{ retry: { jitter: false, when: () => false } }, []],
    [{ retry: true, idempotent: false }, []],
  ])('with %j waits %j', async (options, waits) => {
    expect(await waitsOf(way, options)).toEqual(waits);
  });

  it.each([
    [0, [100, 200]],
    [0.5, [75, 150]],
    [0.9999, [51, 101]],
  ])('takes up to half off each wait at random (dice: %d)', async (dice, waits) => {
    jest.spyOn(Math, 'random').mockReturnValue(dice);
    expect(await waitsOf(way, { retry: true })).toEqual(waits);
  });

  it('stops at the first success, and counts every attempt', async () => {
    const { breaker, call } = rig(way, { retry: { attempts: 5, delay: 0 } });
    expect(await call(jest.fn(async () => 'ok').mockImplementationOnce(fail))).toBe('ok');
    expect(breaker.snapshot().totals).toMatchObject({ successes: 1, failures: 1, retries: 1 });
  });

  it('gives the caller the last error, and shows each to `when`', async () => {
    let attempt = 0;
    const { call } = rig(way, { retry: { attempts: 9, delay: 0, when: (error) => error !== 3 } });
    expect(await call(() => Promise.reject(++attempt))).toBe(3);
  });

  it("stops when its own failure opens the circuit, with the dependency's error", async () => {
    const { breaker, call } = rig(way, { trip: { consecutiveFailures: 2 }, retry: { attempts: 9, delay: 0 } });
    expect(await call(fail)).toMatchObject({ message: 'down' });
    expect(breaker.snapshot().totals).toMatchObject({ failures: 2, rejected: 0 });
  });

  it.each(['another call', 'an operator'])('stops backing off the moment that %s opens the circuit', async (who) => {
    const { breaker, call } = rig(way, { trip: { consecutiveFailures: 2 }, retry: { delay: '1h' } });
    const result = call(() => Promise.reject('first'));
    await pass(1);
    if (who === 'an operator') breaker.forceOpen();
    else await call(fail);
    expect(await result).toBe('first');
    breaker.reset();
    expect(jest.getTimerCount()).toBe(0);
  });

  it("gives the dependency's error when a limit refuses the retry", async () => {
    const { breaker, call } = rig(way, { rateLimit: { limit: 1 }, retry: { delay: 0 } });
    expect(await call(fail)).toMatchObject({ message: 'down' });
    expect(breaker.snapshot().totals).toMatchObject({ failures: 1, rejected: 1 });
  });

  it('does not retry a refusal', async () => {
    const { breaker, call } = rig(way, { retry: true });
    breaker.forceOpen();
    expect(await call(fail)).toMatchObject({ code: 'CIRCUIT_OPEN' });
    expect(breaker.snapshot().totals).toMatchObject({ rejected: 1, retries: 0 });
  });

  it('never opens on defaults for one failing call, however often it is retried', async () => {
    const { breaker, call } = rig(way, { retry: { attempts: 100, delay: 200, factor: 1, budget: false } });
    void call(fail);
    await pass(20_000);
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', totals: { failures: 100, opens: 0 } });
  });

  it('does not repeat a call that timed out and is not idempotent', async () => {
    const work = jest.fn(never);
    void rig(way, { retry: true }, { idempotent: false }).call(work);
    await pass(60_000);
    expect(work).toHaveBeenCalledTimes(1);
  });
});

const error = (fields: object) => Object.assign(new Error('x'), fields);
const retryAfter = (text: string) => httpError(503, { 'retry-after': text });
const ONE_RETRY = { retry: { attempts: 2, jitter: false } };

describe.each(WAYS.slice(0, 2))('Retry-After through $name', (way) => {
  const pushback = new Metadata();
  pushback.set('grpc-retry-pushback-ms', '2000');

  it.each([
    ['a record of headers', retryAfter('2')],
    ['capitals', httpError(429, { 'Retry-After': ' 2 ' })],
    ["ky's Response", error({ response: new Response('', { status: 503, headers: { 'retry-after': '2' } }) })],
    ["OpenAI's Headers", error({ status: 429, headers: new Headers({ 'retry-after': '2' }) })],
    ["AWS's $response", error({ $metadata: { httpStatusCode: 503 }, $response: { headers: { 'retry-after': '2' } } })],
    ["gRPC's pushback", error({ code: 14, details: '', metadata: pushback })],
    ["a remote breaker's refusal", { code: 'CIRCUIT_OPEN', statusCode: 503, retryAfterMs: 2000 }],
    ['a cause', new Error('wrapped', { cause: retryAfter('2') })],
  ])('is read from %s', async (_, thrown) => {
    expect(await waitsOf(way, ONE_RETRY, thrown)).toEqual([2000]);
  });

  it.each([
    ['1.5', [1500]],
    ['10', [10_000]],
    ['10.001', []],
    ['Sun, 06 Nov 1994 08:49:37 GMT', [7000]],
    ['Sunday, 06-Nov-94 08:49:37 GMT', [7000]],
    ['Sun Nov  6 08:49:37 1994', [7000]],
    ['Sun, 06 Nov 1994 08:00:00 GMT', [100]],
    ['0', [100]],
    ['-5', [100]],
    ['2001 soon', [100]],
    ['soon', [100]],
  ])('of "%s" means waiting %j', async (text, waits) => {
    jest.setSystemTime(Date.UTC(1994, 10, 6, 8, 49, 30));
    expect(await waitsOf(way, ONE_RETRY, retryAfter(text))).toEqual(waits);
  });

  it('ends the retries when it reaches past the deadline', async () => {
    expect(await waitsOf(way, { ...ONE_RETRY, deadline: '2s' }, retryAfter('2'))).toEqual([]);
  });
});

it.each([
  { code: 'ECONNREFUSED' },
  { cause: { code: 'ENOTFOUND' } },
  { code: 14, details: 'Name resolution failed for target', metadata: {} },
  { code: 'ECONNRESET' },
])(
  'does not repeat a call that is not idempotent after %j, which says nothing of its earlier steps',
  async (fields) => {
    expect(await waitsOf(WAYS[0]!, { ...ONE_RETRY, idempotent: false }, error(fields))).toEqual([]);
    expect(await waitsOf(WAYS[0]!, ONE_RETRY, error(fields))).toHaveLength(1);
  },
);

it('tells the work which attempt it is', async () => {
  const seen: number[] = [];
  await outcomeOf(breakerWith({ retry: { delay: 0 } }).execute(({ attempt }) => (seen.push(attempt), fail())));
  expect(seen).toEqual([1, 2, 3]);
});

it('lets a backoff end at once, and starts no other, when the registry closes', async () => {
  const { registry, breaker, call } = rig(WAYS[0]!, { retry: { delay: '1h' } });
  const result = call(fail);
  await pass(1);
  await registry.close();
  await Promise.all([result, call(fail)]);
  expect(breaker.snapshot().totals).toMatchObject({ failures: 2, retries: 0 });
});
