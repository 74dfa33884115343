import { describe, expect, it, jest } from '@jest/globals';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { breakerWith, outcomeOf } from '../../../../test/support/calls.js';

const down = new Error('down');
const fallback = () => 'spare';
const retry = { attempts: 3, delay: 1 };

/** Work that fails so many times, each after a turn of the event loop, and then answers. */
function failing(times: number) {
  return jest.fn(async () => {
    await nextTurn();
    if (times-- > 0) throw down;
    return 'ok';
  });
}

// Only a call that a timeout can end needs a promise of its own.
describe.each([{}, { timeout: '1h' }])('with %j', (limits) => {
  it.each([
    ['the answer', 0, {}, 'ok', 1],
    ['the error', 1, {}, down, 1],
    ['the answer of a later attempt', 2, { retry }, 'ok', 3],
    ['the error of the last attempt', 3, { retry }, down, 3],
    ['the fallback', 1, { fallback }, 'spare', 1],
    ['the fallback after the last attempt', 3, { retry, fallback }, 'spare', 3],
    ["the fallback's own error", 1, { fallback: () => Promise.reject('none') }, 'none', 1],
  ])('the caller gets %s', async (_, failures, options, outcome, attempts) => {
    const work = failing(failures);
    const call = breakerWith(limits).wrap(work, options)();
    expect(await outcomeOf(call)).toBe(outcome);
    expect(work).toHaveBeenCalledTimes(attempts);
  });

  it("a failure's stack is formatted only for a log line", async () => {
    const readStack = jest.fn(() => 'Error: down');
    const error = Object.defineProperty(new Error('down'), 'stack', { get: readStack });
    const breaker = breakerWith({ ...limits, retry });
    const call = breaker.wrap(() => Promise.reject(error), { fallback });
    await call();
    readStack.mockClear();
    await call();
    expect(breaker.snapshot().lastFailure.name).toBe('Error');
    expect(readStack).not.toHaveBeenCalled();
  });
});
