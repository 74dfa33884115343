import { describe, expect, it, jest } from '@jest/globals';
import { CallTimeoutError, CircuitBreaker, CircuitBreakerRegistry, Fallback, Signal } from 'nestjs-firebreak';
import { from, Observable } from 'rxjs';
import { outcomeOf, pass } from '../../../../test/support/calls.js';
import { after, useFakeTimers } from '../../../../test/support/ways.js';

useFakeTimers();

/** Gives each gap's length once it has passed, and stops when the signal fires. */
async function* tokens(gapsMs: number[], signal: AbortSignal) {
  for (const gapMs of gapsMs) {
    await new Promise((resolve, reject) => {
      const timer = setTimeout(resolve, gapMs);
      signal.onabort = () => (clearTimeout(timer), reject(signal.reason));
    });
    yield gapMs;
  }
}

class Chat {
  @CircuitBreaker('test')
  @Fallback(() => 'fallback')
  observable(gapsMs: number[], @Signal() signal?: AbortSignal): Observable<number> {
    return from(tokens(gapsMs, signal!));
  }

  @CircuitBreaker('test')
  @Fallback(() => 'fallback')
  async *generator(gapsMs: number[], @Signal() signal?: AbortSignal) {
    yield* tokens(gapsMs, signal!);
  }
}

function setUp(options: object = { idleTimeout: 100 }) {
  const test = { retry: true, bulkhead: { maxConcurrent: 1 }, ...options };
  const registry = new CircuitBreakerRegistry({ breakers: { test }, logger: false });
  return { chat: registry.attach(new Chat()), breaker: registry.get('test') };
}

describe.each([
  ['an Observable', (chat, gapsMs, seen) => chat.observable(gapsMs).forEach((value) => seen.push(value))],
  [
    'a generator',
    async (chat, gapsMs, seen) => {
      for await (const value of chat.generator(gapsMs)) seen.push(value);
    },
  ],
])('idleTimeout on %s', (_, read) => {
  async function run(chat: Chat, gapsMs: number[], forMs: number) {
    const seen = [];
    const end = outcomeOf(read(chat, gapsMs, seen));
    await pass(forMs);
    return { seen, end: await end };
  }

  it('ends a stalled stream as a timeout, with no retry or fallback, and frees its slot', async () => {
    const { chat, breaker } = setUp();
    const { seen, end } = await run(chat, [10, 20, 60_000], 130);
    expect(seen).toEqual([10, 20]);
    expect(end).toBeInstanceOf(CallTimeoutError);
    expect(end).toMatchObject({ timeoutMs: 100, message: expect.stringMatching(/^Chat\./) });
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { successes: 0, failures: 1, timeouts: 1 } });
    expect(await run(chat, [10], 10)).toEqual({ seen: [10], end: undefined });
  });

  it('limits neither the wait for the first value nor the whole stream, and leaves no timer', async () => {
    expect(await run(setUp().chat, [500, 99, 99, 99], 797)).toEqual({ seen: [500, 99, 99, 99], end: undefined });
    expect(jest.getTimerCount()).toBe(0);
  });

  it('is off by default', async () => {
    expect(await run(setUp({}).chat, [1, 3_600_000], 3_600_001)).toEqual({ seen: [1, 3_600_000], end: undefined });
  });
});

it('does not take a slow consumer of a generator for a stall', async () => {
  const seen: number[] = [];
  const reading = (async () => {
    for await (const value of setUp().chat.generator([10, 90, 90])) await after(5000, async () => seen.push(value))();
  })();
  await pass(20_000);
  await reading;
  expect(seen).toEqual([10, 90, 90]);
});

it('does not take a slow subscriber for a stall', async () => {
  const seen: number[] = [];
  const reading = setUp()
    .chat.observable([10, 90])
    .forEach((value) => {
      jest.advanceTimersByTime(5000);
      seen.push(value);
    });
  await pass(20_000);
  await reading;
  expect(seen).toEqual([10, 90]);
});

it('leaves no timer when the subscriber leaves', async () => {
  const subscription = setUp().chat.observable([10, 60_000]).subscribe();
  await pass(50);
  subscription.unsubscribe();
  expect(jest.getTimerCount()).toBe(0);
});
