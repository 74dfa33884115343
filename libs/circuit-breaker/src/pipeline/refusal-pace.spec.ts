import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { CircuitOpenError } from 'nestjs-firebreak';
import { firstValueFrom, map, of, repeat, retry, skipWhile, timer } from 'rxjs';
import { breakerWith, outcomeOf } from '../../../../test/support/calls.js';
import { refuses } from '../../../../test/support/pool.js';
import { after, rig, succeed, WAYS, WAYS_WITH_SIGNALS } from '../../../../test/support/ways.js';

afterEach(() => void jest.useRealTimers());

/** A loop that froze the process would never end, so each gives up after this many calls. */
const MOST_CALLS = 5000;

describe.each(WAYS)('through $name', (way) => {
  it.each([
    ['at once', () => undefined],
    ['after process.nextTick', () => new Promise((resolve) => process.nextTick(resolve))],
  ])('worker loops that call again %s let timers run', async (_, takeBreak) => {
    const { call, breaker } = rig(way, {}, { fallback: () => 'none' });
    breaker.forceOpen();
    setTimeout(() => breaker.reset(), 1);
    async function consume() {
      for (let calls = 0; calls < MOST_CALLS; calls++) {
        if ((await call(succeed)) === 'ok') return 'served';
        await takeBreak();
      }
    }
    expect(await Promise.all([consume(), consume()])).toEqual(['served', 'served']);
  });

  it('a loop over rows loses about as many to a blip as it would without a breaker', async () => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', 'setImmediate', 'clearImmediate'] });
    const { call } = rig(way);
    let [downUntil, lost, row] = [0, 0, 0];
    const save = after(20, () => (performance.now() < downUntil ? refuses() : succeed()));
    void (async () => {
      for (; row < 500; row++) {
        if (row === 50) downUntil = performance.now() + 1000;
        if ((await call(save)) !== 'ok') lost++;
      }
    })();
    for (let ms = 0; ms < 20_000 && row < 500; ms += 20) {
      jest.advanceTimersByTime(20);
      await new Promise(setImmediate);
    }
    expect(row).toBe(500);
    expect(lost).toBeLessThan(3 * 50);
  });

  it('an ordinary refusal sets no timer, however many come at once', async () => {
    jest.useFakeTimers();
    const { call, breaker } = rig(way);
    breaker.forceOpen();
    const calls = Array.from({ length: 200 }, () => call(succeed));
    expect(jest.getTimerCount()).toBe(0);
    expect(await Promise.all(calls)).toEqual(Array(200).fill(expect.any(CircuitOpenError)));
  });
});

it.each([[[]], [['performance']], [['performance', 'Date']]])(
  'a test can await many refusals and never move its fake timers (not faked: %j)',
  async (real) => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', ...real] });
    const breaker = breakerWith();
    breaker.forceOpen();
    for (let calls = 0; calls < 50; calls++) {
      expect(await outcomeOf(breaker.execute(succeed))).toBeInstanceOf(CircuitOpenError);
    }
    expect(jest.getTimerCount()).toBe(0);
  },
  10_000,
);

it.each(WAYS_WITH_SIGNALS)('a spinning caller can cancel its pause, through $name', async (way) => {
  const { call, breaker } = rig(way);
  breaker.forceOpen();
  const caller = new AbortController();
  process.nextTick(() => process.nextTick(() => setImmediate(() => caller.abort('left'))));
  let result;
  for (let calls = 0; calls < MOST_CALLS && result !== 'left'; calls++) result = await call(succeed, caller.signal);
  expect(result).toBe('left');
  expect(breaker.snapshot().totals.rejected).toBeLessThan(100);
});

it.each([
  ['a full bulkhead', { bulkhead: { maxConcurrent: 1 } }],
  ['a rate limit', { rateLimit: { limit: 1, per: 200 } }],
])('a loop that %s refuses is slowed down too', async (_, options) => {
  const { call } = rig(WAYS[0], options);
  const holder = call(after(20));
  let calls = 0;
  while ((await call(succeed)) !== 'ok' && calls < MOST_CALLS) calls++;
  expect([await holder, calls < 100]).toEqual(['ok', true]);
});

it.each([
  ['retry()', {}, retry()],
  ['repeat() over a fallback', { fallback: () => of('none') }, repeat()],
])("RxJS's %s outlasts an open circuit without overflowing the stack", async (_, options, again) => {
  const breaker = breakerWith();
  breaker.forceOpen();
  setTimeout(() => breaker.reset(), 50);
  const feed = breaker.observe(() => timer(1).pipe(map(() => 'value')), options).pipe(again);
  expect(await firstValueFrom(feed.pipe(skipWhile((value) => value === 'none')))).toBe('value');
  expect(breaker.snapshot().totals.rejected).toBeLessThan(100);
});

it("an Observable's ordinary refusal is synchronous", () => {
  const breaker = breakerWith();
  breaker.forceOpen();
  const error = jest.fn();
  breaker.observe(() => of(1)).subscribe({ error });
  expect(error).toHaveBeenCalledWith(expect.any(CircuitOpenError));
});
