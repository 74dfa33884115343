import { expect, it } from '@jest/globals';
import { breakerWith, never, outcomeOf } from '../../../../test/support/calls.js';
import { isAbortSignal } from './abort-watch.js';

it('still cancels the calls on a signal after another call on it has ended', async () => {
  const breaker = breakerWith({ timeout: false });
  const caller = new AbortController();
  const waiting = outcomeOf(breaker.execute(never, { signal: caller.signal }));
  await breaker.execute(async () => 'ok', { signal: caller.signal });
  caller.abort('left');
  expect(await waiting).toBe('left');
});

it.each([
  [{ aborted: false, addEventListener() {} }, true],
  [{ aborted: false }, false],
  [new EventTarget(), false],
  [null, false],
])('knows a signal by its shape, so that a polyfill passes and a request does not: %o', (value, isSignal) => {
  expect(isAbortSignal(value)).toBe(isSignal);
});
