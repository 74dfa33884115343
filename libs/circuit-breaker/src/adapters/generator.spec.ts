import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { Readable } from 'node:stream';
import {
  BulkheadFullError,
  CallTimeoutError,
  CircuitBreaker,
  CircuitBreakerRegistry,
  CircuitOpenError,
  Fallback,
  lastGood,
  Signal,
} from 'nestjs-firebreak';
import { of } from 'rxjs';
import { breakerWith, deferred, never, outcomeOf, pass, play } from '../../../../test/support/calls.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const down = new Error('down');

/** Yields each step, or throws it if it is an error. A Promise is awaited first. */
async function* stream(...steps: unknown[]) {
  for (const step of steps) {
    if (step instanceof Error) throw step;
    yield step;
  }
}

/** All values, and last the error if there is one. */
async function drain(source: AsyncIterable<unknown>) {
  const seen = [];
  try {
    for await (const value of source) seen.push(value);
  } catch (error) {
    seen.push(error);
  }
  return seen;
}

function chat(options = {}) {
  class Chat {
    signal: AbortSignal;
    log: string[] = [];

    @CircuitBreaker('chat')
    @Fallback(() => stream('sorry'))
    async *answer(steps: unknown[], @Signal() signal?: AbortSignal) {
      this.signal = signal;
      this.log.push('began');
      try {
        yield* stream(...steps);
      } finally {
        await Promise.resolve();
        this.log.push('cleaned up');
      }
    }
  }
  const registry = new CircuitBreakerRegistry({ breakers: { chat: options }, logger: false });
  return { service: registry.attach(new Chat()), breaker: registry.get('chat') };
}

describe('an async generator', () => {
  it('is one call, which begins with the first next()', async () => {
    const { service, breaker } = chat();
    const answer = service.answer([1, 2, 3]);
    await pass(60_000);
    expect([service.log, breaker.snapshot().inFlight]).toEqual([[], 0]);
    expect(await drain(answer)).toEqual([1, 2, 3]);
    expect(await drain(answer)).toEqual([]);
    expect(breaker.snapshot().totals).toMatchObject({ successes: 1, failures: 0 });
    expect(service.signal.aborted).toBe(false);
  });

  it('runs no further than its consumer has asked, and passes on what is sent and returned', async () => {
    const heard = [];
    const talk = breakerWith().wrap(async function* () {
      heard.push(yield 1);
      heard.push(yield 2);
      return 'bye';
    })();
    await talk.next();
    await pass(0);
    expect(heard).toEqual([]);
    const steps = await Promise.all([talk.next('a'), talk.next('b'), talk.next('c')]);
    expect(steps.map(({ value, done }) => [value, done])).toEqual([
      [2, false],
      ['bye', true],
      [undefined, true],
    ]);
    expect(heard).toEqual(['a', 'b']);
  });

  it('does not run when it is refused', async () => {
    const { service, breaker } = chat();
    breaker.forceOpen();
    expect([await drain(service.answer([1])), service.log]).toEqual([['sorry'], []]);
    expect(await drain(breaker.wrap(stream)(1))).toEqual([expect.any(CircuitOpenError)]);
    expect(await drain(breaker.wrap(() => stream(1))())).toEqual([expect.any(CircuitOpenError)]);
  });

  it('is retried and falls back before its first value, but not after it', async () => {
    const { service, breaker } = chat({ retry: { attempts: 2, delay: 0 } });
    expect(await drain(service.answer([down]))).toEqual(['sorry']);
    expect(await drain(service.answer([1, down]))).toEqual([1, down]);
    expect(breaker.snapshot().totals).toMatchObject({ successes: 0, failures: 3, retries: 1, fallbacks: 1 });
  });

  it('has its timeout on the wait for the first value only', async () => {
    const { service } = chat({ timeout: 100 });
    const late = drain(service.answer([never()]));
    await pass(100);
    expect([await late, service.signal.reason]).toEqual([['sorry'], expect.any(CallTimeoutError)]);
    const second = deferred();
    const slow = drain(service.answer([1, second.promise]));
    await pass(60_000);
    second.resolve(2);
    expect(await slow).toEqual([1, 2]);
  });

  it('is a success when left after a value, and has cleaned up by the end of the loop', async () => {
    const { service, breaker } = chat();
    for await (const value of service.answer([1, 2])) if (value === 1) break;
    expect([service.log, service.signal.aborted]).toEqual([['began', 'cleaned up'], true]);
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { successes: 1 } });
  });

  it('is ignored when left before a value, and leaving does not wait for one', async () => {
    const { service, breaker } = chat();
    const answer = service.answer([never()]);
    const first = answer.next();
    expect(await answer.return('left')).toEqual({ done: true, value: 'left' });
    expect([(await first).done, service.signal.aborted]).toEqual([true, true]);
    expect(breaker.snapshot().totals).toMatchObject({ successes: 0, failures: 0, ignored: 1 });
  });

  it("does not count its consumer's error against the dependency", async () => {
    const { service, breaker } = chat();
    const answer = service.answer([1, 2]);
    await answer.next();
    expect(await outcomeOf(answer.throw(down))).toBe(down);
    expect([service.log.at(-1), breaker.snapshot().totals.failures]).toEqual(['cleaned up', 0]);
  });

  it("ends with the caller's reason when the caller cancels, between values too", async () => {
    const { service } = chat();
    const caller = new AbortController();
    const answer = service.answer([1, 2], caller.signal);
    await answer.next();
    caller.abort('gone');
    expect(await drain(answer)).toEqual(['gone']);
  });

  it('gives an error from its clean-up to the consumer who left, and does not count it', async () => {
    const registry = new CircuitBreakerRegistry({ logger: false });
    const events = [];
    registry.events$.subscribe((event) => events.push(event));
    const answer = registry.register('chat').wrap(async function* () {
      try {
        yield 1;
      } finally {
        await Promise.reject(down);
      }
    })();
    await answer.next();
    await expect(answer.return(undefined)).rejects.toBe(down);
    expect(events).toMatchObject([{ type: 'success' }]);
  });

  it('passes as a probe on its first value', async () => {
    const { service, breaker } = chat({ trip: { consecutiveFailures: 1 }, openFor: 100, recovery: 'immediate' });
    await play(breaker, 'F');
    await pass(100);
    await service.answer([1, never()]).next();
    expect(breaker.state).toBe('closed');
  });

  it('holds its bulkhead slot until it has really stopped', async () => {
    const breaker = breakerWith({ timeout: 100, bulkhead: { maxConcurrent: 1 } });
    const [guarded, stuck] = [breaker.wrap(stream), deferred()];
    void drain(guarded(stuck.promise));
    await pass(100);
    expect(await drain(guarded(1))).toEqual([expect.any(BulkheadFullError)]);
    stuck.resolve('late');
    await pass(0);
    for (const steps of [[1], [down], [2]]) expect(await drain(guarded(...steps))).toEqual(steps);
  });

  it('shares that slot with calls in its body and in its finally block', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1 } });
    let released;
    const rows = breaker.wrap(async function* () {
      try {
        yield* breaker.wrap(stream)(1);
        yield await breaker.execute(() => 2);
      } finally {
        released = await outcomeOf(breaker.execute(() => 'cursor closed'));
      }
    });
    for await (const row of rows()) if (row === 2) break;
    expect(released).toBe('cursor closed');
  });

  it.each([
    ['a value', () => ['whole'], [['whole']]],
    ['a Promise', async () => 'later', ['later']],
    ['an Observable', () => of(1, 2), [1, 2]],
    ['a Node stream', () => Readable.from([1, 2]), [1, 2]],
    [
      'a plain generator',
      function* () {
        yield* [1, 2];
      },
      [1, 2],
    ],
    ['lastGood(), which keeps no part of a stream', lastGood({ key: () => 'k', maxAge: '1m' }), [down]],
  ])('takes as its fallback %s', async (_what, fallback, expected) => {
    const guarded = breakerWith().wrap(stream, { fallback });
    await drain(guarded('good'));
    expect(await drain(guarded(down))).toEqual(expected);
  });

  it.each([
    ['a generator', () => stream(1, down)],
    ['any async iterable', () => ({ [Symbol.asyncIterator]: () => stream(1, down) })],
  ])('may come from a plain function that returns %s', async (_what, make) => {
    const breaker = breakerWith();
    const work = jest.fn(make);
    const guarded = breaker.wrap(work);
    for (let call = 0; call < 2; call++) expect(await drain(guarded())).toEqual([1, down]);
    expect([work.mock.calls.length, breaker.snapshot().totals.failures]).toEqual([2, 2]);
  });
});
