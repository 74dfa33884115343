import { describe, expect, it, jest } from '@jest/globals';
import {
  CallTimeoutError,
  CircuitBreaker,
  CircuitOpenError,
  Fallback,
  Signal,
  type BreakerOptions,
} from 'nestjs-firebreak';
import {
  defer,
  EMPTY,
  firstValueFrom,
  lastValueFrom,
  NEVER,
  Observable,
  of,
  range,
  Subject,
  take,
  tap,
  throwError,
  toArray,
} from 'rxjs';
import { pass } from '../../../../test/support/calls.js';
import { rig, useFakeTimers, WAYS } from '../../../../test/support/ways.js';

useFakeTimers();

type Source = (signal: AbortSignal) => Observable<unknown>;

describe.each(['observe', 'a method'])('through %s', (way) => {
  function streaming(
    options: BreakerOptions = {},
    fallback: (error: unknown) => unknown = (error) => throwError(() => error),
  ) {
    const parts = rig(WAYS[0]!, options);
    class Service {
      @CircuitBreaker('test')
      @Fallback(fallback)
      get(source: Source, @Signal() signal?: AbortSignal): Observable<unknown> {
        return source(signal!);
      }
    }
    const service = parts.registry.attach(new Service());
    const open = (source: Source, signal?: AbortSignal) =>
      way === 'observe'
        ? parts.breaker.observe((attempt) => source(attempt.signal), { fallback, signal })
        : service.get(source, signal);

    /** Subscribes to a source that the test drives. */
    function watch(signal?: AbortSignal) {
      const [source, seen, signals] = [new Subject<unknown>(), [] as unknown[], [] as AbortSignal[]];
      const subscription = open((own) => (signals.push(own), source), signal).subscribe({
        next: (value) => seen.push(value),
        error: (error) => seen.push({ error }),
        complete: () => seen.push('complete'),
      });
      return { source, seen, signals, subscription };
    }
    return { ...parts, open, watch, totals: () => parts.breaker.snapshot().totals };
  }

  it('subscribes to the source at subscription, and makes one call of each', async () => {
    const { open, events, totals } = streaming();
    const method = jest.fn(() => of(1, 2, 3));
    const observable = open(() => defer(method));
    expect([method.mock.calls, events, jest.getTimerCount()]).toEqual([[], [], 0]);
    for (const successes of [1, 2]) {
      expect(await lastValueFrom(observable.pipe(toArray()))).toEqual([1, 2, 3]);
      expect([method.mock.calls.length, totals().successes]).toEqual([successes, successes]);
    }
  });

  it('asks the circuit at subscription, and starts no work if it refuses', async () => {
    const { breaker, open } = streaming();
    const method = jest.fn(() => of(1));
    const observable = open(() => defer(method));
    breaker.forceOpen();
    for (const refused of [observable, open(method)])
      await expect(firstValueFrom(refused)).rejects.toBeInstanceOf(CircuitOpenError);
    expect(method).not.toHaveBeenCalled();
    breaker.reset();
    expect(await firstValueFrom(observable)).toBe(1);
  });

  it('counts an empty stream as a success, and a method that throws as a failure', async () => {
    const { open, totals } = streaming();
    expect(await lastValueFrom(open(() => EMPTY).pipe(toArray()))).toEqual([]);
    await expect(firstValueFrom(open(() => JSON.parse('{')))).rejects.toThrow('JSON');
    expect([totals().successes, totals().failures, jest.getTimerCount()]).toEqual([1, 1, 0]);
  });

  it.each([
    [[], { successes: 0, ignored: 1 }],
    [[1], { successes: 1, ignored: 0 }],
  ])('tears down and aborts when unsubscribed after %j, and counts %j', (values, totals) => {
    const { breaker, watch } = streaming();
    const { source, signals, subscription } = watch();
    for (const value of values) source.next(value);
    subscription.unsubscribe();
    expect([source.observed, signals[0]!.aborted, jest.getTimerCount()]).toEqual([false, true, 0]);
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals });
  });

  it('stops a source that is still emitting inside subscribe', () => {
    const { open, totals } = streaming();
    const emitted = jest.fn();
    open(() => range(0, 1000).pipe(tap(emitted)))
      .pipe(take(2))
      .subscribe();
    expect([emitted.mock.calls.length, totals().successes]).toEqual([2, 1]);
  });

  it('counts an error after values as one failure, with no retry and no fallback', async () => {
    const { watch, totals } = streaming({ retry: { delay: 0 } }, () => 'spare');
    const { source, seen } = watch();
    source.next(1);
    source.error('down');
    await pass(1000);
    expect(seen).toEqual([1, { error: 'down' }]);
    expect(totals()).toMatchObject({ successes: 0, failures: 1, retries: 0, fallbacks: 0 });
  });

  it('times out the wait for the first value, and tears the source down', async () => {
    const { source, seen, signals } = streaming({ timeout: 100 }).watch();
    await pass(100);
    expect([seen, source.observed, signals[0]!.aborted]).toEqual([
      [{ error: expect.any(CallTimeoutError) }],
      false,
      true,
    ]);
  });

  it('applies timeout, deadline and latency to the first value only', async () => {
    const trip = { slowCallRate: 1, slowCallDuration: 50 };
    const { breaker, watch } = streaming({ timeout: 100, deadline: 200, trip, minimumCalls: 1 });
    const { source, seen, signals } = watch();
    await pass(40);
    source.next(1);
    await pass(3_600_000);
    source.next(2);
    source.complete();
    expect([seen, signals[0]!.aborted]).toEqual([[1, 2, 'complete'], false]);
    expect(breaker.snapshot()).toMatchObject({
      state: 'closed',
      latency: { mean: 40 },
      window: { calls: 1, slowCalls: 0 },
    });
  });

  it('passes a long-lived probe on its first value, and lets its later error reopen nothing', async () => {
    const { breaker, play, watch, totals } = streaming({
      trip: { failureCount: 1 },
      openFor: 10,
      recovery: 'immediate',
    });
    await play('F');
    await pass(10);
    const { source } = watch();
    expect(breaker.snapshot().probes).toBe(1);
    source.next(1);
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', inFlight: 1 });
    source.error('down');
    expect([breaker.state, totals().successes, totals().failures]).toEqual(['closed', 0, 2]);
  });

  it("takes a stream's first value as a sign of life, while others give up", async () => {
    const { watch, totals } = streaming({ timeout: 100 });
    for (let round = 0; round < 3; round++) {
      const { subscription } = watch();
      await pass(90);
      subscription.unsubscribe();
      watch().source.next(1);
    }
    expect(totals()).toMatchObject({ ignored: 3, failures: 0 });
  });

  it('retries a first value that is a failure, and never shows it', async () => {
    const { open } = streaming({
      retry: { delay: 0 },
      classify: ({ value }) => (value === 'bad' ? 'failure' : undefined),
    });
    const method = jest.fn(() => of('good', 'bad')).mockReturnValueOnce(of('bad', 'unseen'));
    expect(await lastValueFrom(open(method).pipe(toArray()))).toEqual(['good', 'bad']);
  });

  it('makes no further attempt once unsubscribed while backing off', async () => {
    const { source, signals, subscription } = streaming({ retry: true }).watch();
    source.error('down');
    subscription.unsubscribe();
    await pass(60_000);
    expect(signals).toHaveLength(1);
  });

  it("ends a flowing stream with the caller's reason, and counts a success", () => {
    const caller = new AbortController();
    const { watch, totals } = streaming();
    const { source, seen } = watch(caller.signal);
    source.next(1);
    caller.abort('left');
    expect([seen, source.observed, totals().successes]).toEqual([[1, { error: 'left' }], false, 1]);
  });

  it("streams a fallback's values, and tears it down with the subscription", () => {
    const spare = new Subject<unknown>();
    const { source, seen, subscription } = streaming({}, () => spare).watch();
    source.error('down');
    spare.next(1);
    spare.next(2);
    subscription.unsubscribe();
    expect([seen, spare.observed]).toEqual([[1, 2], false]);
  });

  it('reports a teardown that throws at the timeout, and still answers', async () => {
    const { open, events } = streaming({ timeout: 100 }, () => 'spare');
    const result = firstValueFrom(open(() => NEVER.pipe(tap({ finalize: () => JSON.parse('{') }))));
    await pass(100);
    expect(await result).toBe('spare');
    expect(events).toContainEqual(expect.objectContaining({ type: 'error', source: 'teardown' }));
  });
});
