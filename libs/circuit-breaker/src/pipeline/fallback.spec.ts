import { describe, expect, it, jest } from '@jest/globals';
import { AsyncLocalStorage } from 'node:async_hooks';
import { CircuitBreaker, CircuitOpenError, Fallback, type BreakerOptions } from 'nestjs-firebreak';
import { concat, defer, lastValueFrom, Observable, of, Subject, toArray } from 'rxjs';
import { breakerWith, never, outcomeOf, pass } from '../../../../test/support/calls.js';
import { after, fail, rig, succeed, useFakeTimers, WAYS } from '../../../../test/support/ways.js';

useFakeTimers();

const request = new AsyncLocalStorage<string>();

describe.each(WAYS)('through $name', (way) => {
  it('falls back once, after the retries, with the last error, and hides no failure from the circuit', async () => {
    const fallback = jest.fn(async (error: unknown) => `after ${error}`);
    const { breaker, call } = rig(way, { retry: { delay: 0 } }, { fallback });
    let attempt = 0;
    expect(await call(() => Promise.reject(++attempt))).toBe('after 3');
    expect(fallback).toHaveBeenCalledTimes(1);
    expect(breaker.snapshot().totals).toMatchObject({ successes: 0, failures: 3, fallbacks: 1 });
  });

  it('falls back for a refusal, and not for a success', async () => {
    const { breaker, strictCall } = rig(way, {}, { fallback: (error) => [error] });
    expect(await strictCall(succeed)).toBe('ok');
    breaker.forceOpen();
    expect(await strictCall(succeed)).toEqual([expect.any(CircuitOpenError)]);
  });

  it.each([undefined, null, 0, '', []])('answers with a fallback of %j as it is', async (...[value]) => {
    expect(await rig(way, {}, { fallback: () => value }).strictCall(fail)).toBe(value);
  });

  it("passes the fallback's own error on as it is, thrown or rejected, and counts it nowhere", async () => {
    const own = new Error('own');
    const throwing = () => {
      throw own;
    };
    for (const fallback of [throwing, () => Promise.reject(own)]) {
      const { breaker, strictCall } = rig(way, {}, { fallback });
      await expect(strictCall(fail)).rejects.toBe(own);
      await expect(strictCall(async () => new Response('', { status: 500 }))).rejects.toBe(own);
      expect(breaker.snapshot().totals).toMatchObject({ failures: 2, fallbacks: 2 });
    }
  });

  it('rejects when the fallback throws the error back', async () => {
    await expect(rig(way, {}, { fallback: (error) => Promise.reject(error) }).strictCall(fail)).rejects.toThrow('down');
  });

  it.each<[string, BreakerOptions, () => Promise<unknown>]>([
    ['a shared timeout', { timeout: 100, retry: { delay: 0 } }, never],
    ['a shared deadline', { deadline: 100 }, never],
    ['a shared backoff', { retry: { jitter: false } }, fail],
    ['a slot that another call frees', { bulkhead: { maxConcurrent: 1, maxQueued: 9 }, retry: true }, after(10, fail)],
    ['a queue timeout', { timeout: '1s', bulkhead: { maxConcurrent: 1, maxQueued: 9, queueTimeout: 50 } }, never],
    ['the rate limit', { rateLimit: { limit: 1, maxWait: '9s' } }, fail],
    ['a trip that another call causes', { trip: { failureCount: 3 }, retry: { delay: '1h' } }, fail],
  ])("keeps each caller's async context when woken by %s", async (_, options, work) => {
    const { call } = rig(way, options, { fallback: () => request.getStore() });
    const mixUps: unknown[] = [];
    const callAs = async (id: string) => {
      const answer = await call(() => {
        if (request.getStore() !== id) mixUps.push([id, request.getStore()]);
        return work();
      });
      return [answer, request.getStore()];
    };
    const results = Promise.all(['a', 'b', 'c'].map((id) => request.run(id, callAs, id)));
    await request.run('the clock', pass, 60_000);
    expect([await results, mixUps]).toEqual([['a', 'b', 'c'].map((id) => [id, id]), []]);
  });
});

it('gives a wrapped function, its retries and its callbacks their own this and arguments', async () => {
  const seen: unknown[] = [];
  function note(this: { id: string }, what: string) {
    seen.push(`${what} ${this.id}`);
  }
  const get = breakerWith().wrap(
    function (this: { id: string }, item: string): Promise<unknown> {
      note.call(this, item);
      return fail();
    },
    {
      classify() {
        note.call(this as never, 'classify');
        return undefined;
      },
      retry: {
        attempts: 2,
        delay: 0,
        when() {
          note.call(this as never, 'when');
          return true;
        },
      },
      fallback(this: { id: string }, _error, item) {
        return `${item} of ${this.id}`;
      },
    },
  );
  expect(await Promise.all([get.call({ id: 'a' }, 'x'), get.call({ id: 'b' }, 'y')])).toEqual(['x of a', 'y of b']);
  expect(new Set(seen)).toEqual(new Set(['x a', 'y b', 'classify a', 'classify b', 'when a', 'when b']));
});

describe('Observables', () => {
  class Service {
    @CircuitBreaker({ retry: { delay: 0 } })
    @Fallback(() => of(`fallback for ${request.getStore()}`))
    get(source: () => Observable<unknown>): Observable<unknown> {
      return source();
    }
  }

  it("run the method and its fallback in the caller's context when another request causes the subscription", async () => {
    const [service, turn, seen] = [new Service(), new Subject<never>(), new Set()];
    const waiting = request.run('a', () => service.get(() => (seen.add(request.getStore()), defer(fail))));
    const result = lastValueFrom(concat(turn, waiting));
    request.run('b', () => turn.complete());
    expect([await result, seen]).toEqual(['fallback for a', new Set(['a'])]);
  });

  it("subscribe to the source in each subscriber's context", async () => {
    const shared = request.run('a', () => new Service().get(() => defer(async () => request.getStore())));
    expect(await request.run('b', () => lastValueFrom(shared))).toBe('b');
  });

  it("retry and fall back in the subscriber's context when another request fails the source", async () => {
    const source = new Subject<unknown>();
    const seen: unknown[] = [];
    const observable = breakerWith({ retry: { delay: 0 } }).observe(() => (seen.push(request.getStore()), source), {
      fallback: () => of(1, request.getStore()),
    });
    const result = request.run('a', () => outcomeOf(lastValueFrom(observable.pipe(toArray()))));
    request.run('b', () => source.error(new Error('down')));
    expect([await result, seen]).toEqual([
      [1, 'a'],
      ['a', 'a', 'a'],
    ]);
  });
});
