import { expect, it } from '@jest/globals';
import { chainOf, grpcCodeOf, httpStatusOf } from './error-fields.js';

it('follows causes ten deep, and stops at null', () => {
  const circular = { cause: undefined };
  circular.cause = circular;
  expect([chainOf(circular).length, chainOf({ original: null }).length, chainOf(null).length]).toEqual([10, 1, 0]);
});

it.each([
  [199, 404],
  [200, 200],
  [599, 599],
  [600, 404],
  ['503', 404],
])('passes over a field that is no HTTP status: %j gives %i', (statusCode, status) => {
  expect(httpStatusOf({ statusCode, status: 404 })).toBe(status);
});

it('takes only a number for a gRPC code', () => {
  expect([5, 'ECONNRESET'].map((code) => grpcCodeOf({ code, details: '', metadata: {} }))).toEqual([5, undefined]);
});
