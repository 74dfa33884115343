import { describe, expect, it, jest } from '@jest/globals';
import {
  CircuitBreaker,
  CircuitBreakerSetupError,
  CircuitOpenError,
  Fallback,
  lastGood,
  Signal,
  type BreakerOptions,
} from 'nestjs-firebreak';
import {
  connectable,
  firstValueFrom,
  isObservable,
  lastValueFrom,
  map,
  NEVER,
  of,
  toArray,
  type Observable,
} from 'rxjs';
import { breakerWith, outcomeOf, pass } from '../../../../test/support/calls.js';
import { after, rig, succeed, useFakeTimers, WAYS } from '../../../../test/support/ways.js';

useFakeTimers();

describe.each(['wrap', 'a method'])('a return type that is only inferred, through %s', (way) => {
  function inferred<T extends Promise<unknown> | Observable<unknown>>(
    body: () => T,
    options?: BreakerOptions,
    fallback?: () => unknown,
  ) {
    const { registry, breaker } = rig(WAYS[0]!, options);
    const method = jest.fn(body);
    const MaybeFallback = fallback === undefined ? () => {} : Fallback(fallback);
    class Service {
      @CircuitBreaker('test')
      @MaybeFallback
      get() {
        return method();
      }
    }
    const service = registry.attach(new Service());
    return { breaker, method, get: way === 'wrap' ? breaker.wrap(() => method(), { fallback }) : () => service.get() };
  }

  it('gives a real Promise from the first call on, also when a later one is refused', async () => {
    const { breaker, get } = inferred(succeed);
    const first = get();
    breaker.forceOpen();
    const second = get();
    expect([first, second].map((result) => result instanceof Promise)).toEqual([true, true]);
    expect(await Promise.all([first, outcomeOf(second)])).toEqual(['ok', expect.any(CircuitOpenError)]);
  });

  it('gives a real Observable from the first call on, and runs the method once for it', async () => {
    const { breaker, method, get } = inferred(() => of(1, 2));
    const first = get();
    get();
    expect([isObservable(first), 'then' in first, jest.getTimerCount()]).toEqual([true, false, 0]);
    expect(await lastValueFrom(first.pipe(toArray()))).toEqual([1, 2]);
    expect(method).toHaveBeenCalledTimes(2);
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { successes: 1, ignored: 0 } });
    await lastValueFrom(first);
    expect(method).toHaveBeenCalledTimes(2);
  });

  it('can be awaited, caught or piped when the very first call is refused', async () => {
    const [promised, observed] = [inferred(succeed), inferred(() => of(1))];
    for (const { breaker } of [promised, observed]) breaker.forceOpen();
    const settled = jest.fn();
    await expect((async () => await promised.get())()).rejects.toBeInstanceOf(CircuitOpenError);
    expect(await promised.get().catch(() => 'caught')).toBe('caught');
    await expect(promised.get().finally(settled)).rejects.toBeInstanceOf(CircuitOpenError);
    await expect(firstValueFrom(observed.get().pipe(map(String)))).rejects.toBeInstanceOf(CircuitOpenError);
    expect([settled, promised.method, observed.method].map(({ mock }) => mock.calls.length)).toEqual([1, 0, 0]);
  });

  it('gives the fallback in either form when the very first call is refused', async () => {
    const [promised, observed] = [
      inferred(succeed, {}, () => [1, 2]),
      inferred(
        () => of(0),
        {},
        () => of(1, 2),
      ),
    ];
    for (const { breaker } of [promised, observed]) breaker.forceOpen();
    expect([await promised.get(), await lastValueFrom(observed.get().pipe(toArray()))]).toEqual([
      [1, 2],
      [1, 2],
    ]);
  });

  it('can be piped when the very first call is queued', async () => {
    const { breaker, get } = inferred(() => of(1, 2), { bulkhead: { maxConcurrent: 1, maxQueued: 1 } });
    void breaker.execute(after(100));
    const result = lastValueFrom(get().pipe(toArray()));
    await pass(100);
    expect([await result, breaker.snapshot().totals.successes]).toEqual([[1, 2], 2]);
  });

  it('can be piped when the very first attempt throws', async () => {
    const { method, get } = inferred(() => of(1), { retry: { delay: 0 } });
    method.mockImplementationOnce(() => JSON.parse('{'));
    expect(await firstValueFrom(get().pipe(map(String)))).toBe('1');
  });

  it('spends one probe and one unit of quota on the very first Observable', async () => {
    const options = { trip: { failureCount: 1 }, openFor: 10, recovery: 'immediate', rateLimit: { limit: 2 } } as const;
    const { breaker, get } = inferred(() => of(1), options);
    await outcomeOf(breaker.execute(() => Promise.reject('down')));
    await pass(10);
    expect([await firstValueFrom(get()), breaker.state]).toEqual([1, 'closed']);
  });

  it('counts an Observable that starts by itself, as ClientProxy.emit does, with no subscriber', () => {
    const { breaker, get } = inferred(() => connectable(of(1)));
    get();
    expect(breaker.snapshot().inFlight).toBe(1);
  });
});

it('aborts the signal that the very first Observable of a method was made with', () => {
  let given: AbortSignal | undefined;
  class Service {
    @CircuitBreaker()
    get(@Signal() signal?: AbortSignal) {
      given = signal;
      return NEVER;
    }
  }
  const subscription = new Service().get().subscribe();
  expect(given?.aborted).toBe(false);
  subscription.unsubscribe();
  expect(given?.aborted).toBe(true);
});

it("keeps a wrapped function's name and length", () => {
  const { name, length } = breakerWith().wrap(async function quote(_from: string, _to: string) {});
  expect([name, length]).toEqual(['quote', 2]);
});

it('takes a plain value, a thenable or a throw from the work of execute', async () => {
  const breaker = breakerWith();
  const thenable = { then: (resolve: (value: number) => void) => resolve(2) };
  expect([await breaker.execute(() => 1), await breaker.execute(() => thenable)]).toEqual([1, 2]);
  await expect(breaker.execute(() => JSON.parse('{'))).rejects.toThrow('JSON');
  expect(breaker.snapshot().totals).toMatchObject({ successes: 2, failures: 1 });
});

describe('a mistaken call', () => {
  it.each([
    [succeed(), undefined, 'the work is'],
    [succeed, 5000, 'the options are 5000'],
    [succeed, null, 'the options are null'],
    [succeed, () => 'spare', 'the options are'],
    [succeed, { timout: 5 }, 'timeout'],
    [succeed, { timeout: -1 }, 'timeout is -1'],
    [succeed, { signal: new AbortController() }, 'expected an AbortSignal'],
    [succeed, { fallback: [] }, 'fallback is []'],
    [succeed, { fallback: lastGood({ key: () => 'k', maxAge: '1m' }) }, 'Use wrap() or @Fallback()'],
    [succeed, { retry: { delay: '2s', maxDelay: '1s' } }, 'above retry.maxDelay'],
  ])('of %o with %o fails with "%s", and counts nothing', async (work, options, text) => {
    const { breaker, events } = rig(WAYS[0]!);
    const calls = [
      breaker.execute(work as never, options as never),
      firstValueFrom(breaker.observe(work as never, options as never)),
    ];
    for (const error of await Promise.all(calls.map(outcomeOf))) {
      expect(error).toBeInstanceOf(CircuitBreakerSetupError);
      expect((error as Error).message).toContain(text);
    }
    expect(events).toEqual([]);
  });

  it('that gives execute an Observable is told to use observe, past any fallback', async () => {
    await expect(breakerWith().execute(() => of(1), { fallback: () => 'spare' })).rejects.toThrow('Use observe()');
  });
});
