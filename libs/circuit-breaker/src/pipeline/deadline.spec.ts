import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { Readable } from 'node:stream';
import { CallTimeoutError } from 'nestjs-firebreak';
import { firstValueFrom, from, NEVER, finalize } from 'rxjs';
import { breakerWith, deferred, never, outcomeOf, pass } from '../../../../test/support/calls.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const after = (ms: number, value?) => new Promise((resolve) => setTimeout(resolve, ms, value));
const down = () => Object.assign(new Error('down'), { code: 'ECONNRESET' });
const retry = { attempts: 3, delay: 10, jitter: false };

/** Work that can be stopped, and the signal of each of its attempts. */
function stoppable(result: () => unknown = never) {
  const signals: AbortSignal[] = [];
  return { signals, work: async ({ signal }) => (signals.push(signal), result()) };
}

describe.each([
  ['a Promise', (work) => outcomeOf(breakerWith({ deadline: 100 }).execute(work))],
  ['an Observable', (work) => outcomeOf(firstValueFrom(breakerWith({ deadline: 100 }).observe(() => from(work()))))],
])('when the deadline of %s ends', (_, request) => {
  it('a call inside it is aborted with its error, with no signal passed and at any depth', async () => {
    const { signals, work } = stoppable();
    const result = request(async () => {
      await after(10);
      return breakerWith().execute(() => breakerWith({ deadline: '1h' }).execute(work));
    });
    await pass(99);
    expect(signals[0].aborted).toBe(false);
    await pass(1);
    expect(await result).toBeInstanceOf(CallTimeoutError);
    expect(signals[0].reason).toBe(await result);
  });

  it('a stream inside it is unsubscribed', async () => {
    const teardown = jest.fn();
    void request(() => firstValueFrom(breakerWith().observe(() => NEVER.pipe(finalize(teardown)))));
    await pass(100);
    expect(teardown).toHaveBeenCalledTimes(1);
  });

  it.each([
    ['retry', { retry }],
    ['hedge', { hedge: { after: 120 } }],
  ])('a call inside it that cannot be stopped makes no further attempt by %s', async (_, options) => {
    const work = jest.fn(() => after(150).then(() => Promise.reject(down())));
    void request(() => breakerWith(options).execute(work));
    await pass(1000);
    expect(work).toHaveBeenCalledTimes(1);
  });

  it('a call inside it leaves its queue and never runs', async () => {
    const inner = breakerWith({ bulkhead: { maxConcurrent: 1, maxQueued: 1 } });
    void inner.execute(() => after(200));
    const work = jest.fn();
    void request(() => inner.execute(work));
    await pass(100);
    expect(inner.snapshot().queued).toBe(0);
    await pass(200);
    expect(work).not.toHaveBeenCalled();
  });

  it('a call inside it does not run its fallback', async () => {
    const fallback = jest.fn();
    void request(() => breakerWith().execute(stoppable().work, { fallback }));
    await pass(100);
    expect(fallback).not.toHaveBeenCalled();
  });

  it('a call that is not idempotent is left to finish', async () => {
    const { signals, work } = stoppable(() => after(200, 'paid'));
    let payment;
    void request(() => (payment = breakerWith({ idempotent: false }).execute(work)));
    await pass(200);
    expect([await payment, signals[0].aborted]).toEqual(['paid', false]);
  });

  it.each([false, '1h'])('so are the calls that it makes, with its own deadline %s', async (deadline) => {
    const { signals, work } = stoppable(() => after(200, 'paid'));
    let payment;
    void request(
      () => (payment = breakerWith({ idempotent: false, deadline }).execute(() => breakerWith().execute(work))),
    );
    await pass(200);
    expect([await payment, signals[0].aborted]).toEqual(['paid', false]);
  });

  it('a call that is left to finish still binds its later calls to its own deadline', async () => {
    const { signals, work } = stoppable();
    const payments = breakerWith({ idempotent: false, deadline: 300 });
    void request(() => payments.execute(() => after(200).then(() => breakerWith().execute(work))));
    await pass(299);
    expect(signals[0].aborted).toBe(false);
    await pass(1);
    expect(signals[0].aborted).toBe(true);
  });

  it('clean-up that starts afterwards runs on its own, with its retries', async () => {
    const undo = jest.fn().mockRejectedValueOnce(down()).mockResolvedValue('undone');
    let cleanUp;
    void request(() =>
      breakerWith()
        .execute(stoppable().work)
        .finally(() => (cleanUp = breakerWith({ retry }).execute(undo))),
    );
    await pass(200);
    expect(await cleanUp).toBe('undone');
  });

  it('the call of another request is left alone', async () => {
    const [inner, mine, other] = [breakerWith(), stoppable(), stoppable()];
    void request(() => inner.execute(mine.work));
    await pass(50);
    void request(() => inner.execute(other.work));
    await pass(50);
    expect([mine.signals[0].aborted, other.signals[0].aborted]).toEqual([true, false]);
  });

  it('background work that has outlived a successful call runs on', async () => {
    const [early, late] = [stoppable(), stoppable()];
    const result = request(async () => {
      void breakerWith().execute(early.work);
      void after(50).then(() => breakerWith().execute(late.work));
      return 'accepted';
    });
    await pass(500);
    expect([await result, early.signals[0].aborted, late.signals[0].aborted]).toEqual(['accepted', false, false]);
  });

  it.each([
    ['a Response', () => new Response(new ReadableStream()), true],
    ["axios's stream", () => ({ data: new Readable({ read() {} }) }), true],
    ["an SDK's stream", () => ({ async *[Symbol.asyncIterator]() {} }), true],
    ['a Response that was read', () => new Response('all'), false],
    ['a plain value', () => ({ body: 'text' }), false],
  ])('the signal of a call that has returned %s is aborted only if more is to come', async (_, answer, isAborted) => {
    const { signals, work } = stoppable(answer);
    void request(async () => {
      await (await breakerWith({ idempotent: false }).execute(work)).text?.();
      await never();
    });
    await pass(50);
    await pass(50);
    expect(signals[0].aborted).toBe(isAborted);
  });
});

it('a call does not back off past the deadline around it, and gives its own error', async () => {
  const error = down();
  const inner = breakerWith({ retry: { ...retry, delay: 500 } });
  const result = breakerWith({ deadline: 100 }).execute(() => inner.execute(() => Promise.reject(error)));
  expect(await outcomeOf(result)).toBe(error);
});

it('a shorter deadline inside ends first, and leaves the outer call running', async () => {
  const rest = deferred();
  const result = breakerWith({ deadline: 100 }).execute(async () => [
    await outcomeOf(breakerWith({ deadline: 20 }).execute(never)),
    await rest.promise,
  ]);
  await pass(50);
  rest.resolve('rest');
  expect(await result).toEqual([expect.objectContaining({ timeoutMs: 20 }), 'rest']);
});

it("aborts the calls inside when the attempt's own timeout comes before the deadline", async () => {
  const { signals, work } = stoppable();
  const result = outcomeOf(breakerWith({ timeout: 50, deadline: 100 }).execute(() => breakerWith().execute(work)));
  await pass(50);
  expect(signals[0].reason).toBe(await result);
  expect(await result).toMatchObject({ timeoutMs: 50 });
});
