import { expect, it } from '@jest/globals';
import { Descent } from './descent.js';

const SIGNS = { S: 'timely', L: 'late', Q: 'queued', F: 'failed' };

function after(script: string): Descent {
  const descent = new Descent(9);
  [...script].forEach((step, index) => descent.record(SIGNS[step], index === 0 ? 100 : 50));
  return descent;
}

it('is deep below a third of where it began', () => {
  expect([3, 2.99].map((limit) => after('').isDeep(limit))).toEqual([false, true]);
});

it.each([
  ['FSS', 70, true],
  ['FSS', 69, false],
  ['FFSSS', 100, false],
  ['QQQQQ', 100, true],
])('is futile under 40%% errors and from 70%% of the worst latency: %s at %i of 100 ms, %s', (script, ms, isFutile) => {
  expect(after(script).isFutile(ms)).toBe(isFutile);
});

it.each([
  ['LQS', true],
  ['LQSS', false],
  ['LFF', false],
])('is mostly late when over half of its calls were late or queued: %s, %s', (script, isMostlyLate) => {
  expect(after(script).isMostlyLate).toBe(isMostlyLate);
});
