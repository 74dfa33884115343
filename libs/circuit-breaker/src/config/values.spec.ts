import { expect, it } from '@jest/globals';
import { z } from 'zod';
import { count, duration, flag, list, share } from './values.js';

const validators = {
  duration: duration(),
  share: share(),
  count: count(1, 10),
  flag,
  list: list(z.string().trim(), 2, ''),
};

it.each([
  ['duration', '250', 250],
  ['duration', ' 2s\n', 2000],
  ['duration', '1.5 Minutes', 90_000],
  ['duration', 2 ** 31 - 1, 2 ** 31 - 1],
  ['share', '0.5', 0.5],
  ['share', '7%', 7 / 100],
  ['share', '0.7 %', 7 / 1000],
  ['share', 1, 1],
  ['count', ' 5 ', 5],
  ['flag', 'FALSE', false],
  ['flag', 'on', true],
  ['flag', '0', false],
  ['list', 'a, b,', ['a', 'b']],
])('the %s %j means %j', (kind, text, value) => {
  expect(validators[kind].parse(text)).toEqual(value);
});

it.each([
  ['duration', '2 parsecs'],
  ['duration', '-1s'],
  ['duration', 2 ** 31],
  ['duration', true],
  ['share', '%'],
  ['share', '50'],
  ['share', '0%'],
  ['count', '5 calls'],
  ['count', 11],
  ['flag', ''],
  ['list', ','],
  ['list', 'a,b,c'],
])('the %s %j is refused', (kind, text) => {
  expect(validators[kind].safeParse(text).success).toBe(false);
});
