import { expect, it } from '@jest/globals';
import { isAnySpent, isSpent, markSpent, nextTurn } from './spent-failures.js';

it.each([[new Error('down')], ['down'], [null]])(
  'holds %p spent only for attempts that began before its call',
  (failure) => {
    const [outer, inner] = [nextTurn(), nextTurn()];
    expect(isAnySpent(outer)).toBe(false);
    markSpent(failure, inner);
    expect([isSpent(failure, outer), isSpent(new Error('wrapped', { cause: failure }), outer)]).toEqual([true, true]);
    expect([isSpent('another', outer), isSpent(new Error('another'), outer), isAnySpent(outer)]).toEqual([
      false,
      false,
      true,
    ]);
    expect([isSpent(failure, inner), isAnySpent(inner)]).toEqual([false, false]);
  },
);

it('does not take an error with no cause for a spent undefined', () => {
  const outer = nextTurn();
  markSpent(undefined, nextTurn());
  expect([isSpent(undefined, outer), isSpent(new Error('another'), outer)]).toEqual([true, false]);
});
