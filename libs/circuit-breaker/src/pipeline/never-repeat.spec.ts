import { describe, expect, it, jest } from '@jest/globals';
import { CallTimeoutError, CircuitBreakerRegistry } from 'nestjs-firebreak';
import { AsyncResource } from 'node:async_hooks';
import { defer, lastValueFrom, timer, toArray } from 'rxjs';
import { breakerWith, deferred, never, outcomeOf, pass } from '../../../../test/support/calls.js';
import { refuses } from '../../../../test/support/pool.js';
import { after, fail, rig, succeed, useFakeTimers, WAYS, type Way } from '../../../../test/support/ways.js';

useFakeTimers();

const retry = { attempts: 3, delay: 10, jitter: 0 };
const targets = ['a', 'b', 'c'];

async function settled(call: Promise<unknown>): Promise<unknown> {
  await pass(5000);
  return call;
}

/** A call with `idempotent: false`, on a breaker and in a registry of its own. */
function payment(way: Way, work = succeed) {
  const charge = jest.fn(work);
  const { strictCall } = rig(way, { idempotent: false });
  return { charge, pay: () => strictCall(charge) };
}

describe.each(WAYS)('through $name', (way) => {
  it.each([
    ['a pool without retry', { targets }],
    ['a pool with retry, if it is not idempotent', { targets, retry, idempotent: false }],
    ['retry, if it is not idempotent', { retry, idempotent: false }],
  ])('a refused connection does not run the work again under %s', async (_, options) => {
    const work = jest.fn(refuses);
    expect(await settled(rig(way, options).call(work))).toMatchObject({ code: 'ECONNREFUSED' });
    expect(work).toHaveBeenCalledTimes(1);
  });

  it('a pool of 1,000 dead targets gets only as many attempts as retry states', async () => {
    const work = jest.fn(refuses);
    await settled(rig(way, { retry, targets: Array.from({ length: 1000 }, (_, index) => `t${index}`) }).call(work));
    expect(work).toHaveBeenCalledTimes(3);
  });

  it.each([{ retry }, { retry, targets }, { retry, idempotent: false }])(
    'an attempt that has paid is not repeated when a later step fails (%j)',
    async (options) => {
      const { charge, pay } = payment(way);
      const error = await settled(rig(way, options).call(() => pay().then(refuses)));
      expect([error, charge.mock.calls.length]).toMatchObject([{ code: 'ECONNREFUSED' }, 1]);
    },
  );

  it('a payment two layers down, whose error is replaced, is not repeated', async () => {
    const { charge, pay } = payment(way, fail);
    const middle = rig(way, { retry });
    await settled(rig(way, { retry }).call(() => middle.strictCall(() => pay().catch(fail)).catch(fail)));
    expect(charge).toHaveBeenCalledTimes(1);
  });

  it('an attempt that fails before it pays is repeated', async () => {
    const { charge, pay } = payment(way);
    const work = jest.fn(pay).mockImplementationOnce(fail);
    expect([await settled(rig(way, { retry }).call(work)), charge.mock.calls.length]).toEqual(['ok', 1]);
  });

  it('an outer timeout does not repeat a payment that is under way', async () => {
    const { charge, pay } = payment(way, after(500));
    expect(await settled(rig(way, { retry, timeout: 100 }).call(pay))).toBeInstanceOf(CallTimeoutError);
    expect(charge).toHaveBeenCalledTimes(1);
  });

  it.each([
    ['is under way', 0],
    ['comes after the hedge has started', 150],
  ])('an outer hedge does not repeat a payment that %s', async (_, beforeMs) => {
    const { charge, pay } = payment(way, after(500));
    const result = await settled(rig(way, { hedge: { after: 100, attempts: 3 } }).call(after(beforeMs, pay)));
    expect([result, charge.mock.calls.length]).toEqual(['ok', 1]);
  });

  it('clean-up that must happen once still runs after a deadline has ended a later attempt', async () => {
    const { charge: release, pay: cleanUp } = payment(way);
    const work = jest.fn(after(500, cleanUp)).mockImplementationOnce(fail);
    await settled(rig(way, { retry, deadline: 200 }).call(work));
    expect([work.mock.calls.length, release.mock.calls.length]).toEqual([2, 1]);
  });

  it('a hedge that has lost the race does not pay', async () => {
    const { charge, pay } = payment(way);
    const work = jest.fn(after(500, pay)).mockImplementationOnce(after(150));
    expect(await settled(rig(way, { hedge: { after: 100 } }).call(work))).toBe('ok');
    expect([work.mock.calls.length, charge.mock.calls.length]).toEqual([2, 0]);
  });

  it('a payment beside a call, and not inside it, leaves it its retries', async () => {
    const work = jest.fn(after(50, fail));
    const result = rig(way, { retry }).call(work);
    await payment(way).pay();
    await settled(result);
    expect(work).toHaveBeenCalledTimes(3);
  });

  it.each(['one breaker', 'two registries'])('calls on %s that share an error keep their retries', async (where) => {
    const dropped = new Error('Connection terminated');
    const first = rig(way, { retry });
    const second = where === 'one breaker' ? first : rig(way, { retry });
    const [quick, slow] = [1, 100].map((ms) => jest.fn(after(ms, () => Promise.reject(dropped))));
    await settled(Promise.all([first.call(quick), second.call(slow)]));
    expect([quick.mock.calls.length, slow.mock.calls.length]).toEqual([3, 3]);
  });

  it('a call on a pooled connection is not inside the finished call that opened the connection', async () => {
    const { call } = rig(way, { retry, deadline: 100, bulkhead: { maxConcurrent: 1 } });
    let connection!: AsyncResource;
    await call(async () => void (connection = new AsyncResource('Connection')));
    const { charge, pay } = payment(way, after(200));
    const paid = connection.runInAsyncScope(pay);
    const holder = call(after(50));
    expect(await connection.runInAsyncScope(() => call(succeed))).toMatchObject({ code: 'BULKHEAD_FULL' });
    expect(await settled(Promise.all([paid, holder]))).toEqual(['ok', 'ok']);
    expect(charge).toHaveBeenCalledTimes(1);
  });

  it('a call on a pooled connection keeps its retries, though the call that opened it timed out', async () => {
    let connection!: AsyncResource;
    const opener = rig(way, { retry, timeout: 10 });
    await settled(opener.call(() => ((connection ??= new AsyncResource('Connection')), after(50)())));
    const work = jest.fn(fail);
    await settled(connection.runInAsyncScope(() => rig(way, { retry }).call(work)));
    expect(work).toHaveBeenCalledTimes(3);
  });

  describe("the 'retry' verdict", () => {
    const conflict = new Error('conflict');
    const clash = () => Promise.reject(conflict);
    const classify = ({ error }) => (error === conflict ? 'retry' : undefined);

    it.each([{}, { trip: { consecutiveFailures: 1 } }])(
      'is retried, falls back and opens nothing (%j)',
      async (trip) => {
        const { call, breaker } = rig(
          way,
          { ...trip, classify, retry: { ...retry, budget: false } },
          { fallback: () => 0 },
        );
        const work = jest.fn(clash);
        expect(await settled(Promise.all(Array.from({ length: 30 }, () => call(work))))).toEqual(Array(30).fill(0));
        expect(work).toHaveBeenCalledTimes(90);
        expect(breaker.snapshot()).toMatchObject({ state: 'closed', totals: { failures: 0, opens: 0 } });
      },
    );

    it('is left to the outermost retry, which begins the transaction again', async () => {
      const steps: string[] = [];
      const { strictCall } = rig(way, { classify, retry });
      const statement = () => (steps.push('statement') < 3 ? clash() : succeed());
      const transaction = () => (steps.push('begin'), strictCall(() => strictCall(statement)));
      expect(await settled(strictCall(transaction))).toBe('ok');
      expect(steps).toEqual(['begin', 'statement', 'begin', 'statement']);
    });

    it.each([{ deadline: '1s' }, { retry, idempotent: false }])(
      'is retried inside a call that cannot retry (%j)',
      async (outer) => {
        const statement = jest.fn(succeed).mockImplementationOnce(clash);
        const inner = rig(way, { classify, retry });
        expect(await settled(rig(way, outer).call(() => inner.strictCall(statement)))).toBe('ok');
      },
    );
  });
});

describe.each(WAYS)('an attempt that has timed out and runs on, through $name', (way) => {
  it.each([
    ['during the backoff', 105],
    ['after the retry has begun', 150],
    ['after the last attempt', 1000],
  ])('pays at most once when it reaches the payment %s', async (_, beforeMs) => {
    const { charge, pay } = payment(way);
    const work = jest.fn(pay).mockImplementationOnce(after(beforeMs, pay));
    await settled(rig(way, { retry, timeout: 100 }).call(work));
    expect(charge).toHaveBeenCalledTimes(1);
  });
});

it('follows a hedged stream that has begun, even though the other attempt has paid', async () => {
  const { pay } = payment(WAYS[0], never);
  const stream = breakerWith({ hedge: { after: 10 } }).observe(({ attempt }) =>
    attempt === 1 ? timer(50) : defer(pay),
  );
  expect(await settled(lastValueFrom(stream.pipe(toArray())))).toEqual([0]);
});

it('makes no further attempt once the registry has begun to close', async () => {
  const registry = new CircuitBreakerRegistry({ logger: false });
  const attempt = deferred();
  const work = jest.fn(() => attempt.promise);
  const result = outcomeOf(registry.register('test', { retry, hedge: { after: 10 } }).execute(work));
  await registry.close();
  await pass(100);
  attempt.reject(new Error('down'));
  expect([await settled(result), work.mock.calls.length]).toEqual([new Error('down'), 1]);
});
