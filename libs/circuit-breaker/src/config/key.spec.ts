import { describe, expect, it } from '@jest/globals';
import { toKey } from './key.js';

describe('a key', () => {
  it.each([
    ['acme', 'acme'],
    [' ', ' '],
    [0, '0'],
    [-1.5, '-1.5'],
    [12n, '12'],
    ['', undefined],
    [null, undefined],
    [undefined, undefined],
    [NaN, undefined],
  ])('%o is stored as %o', (key, stored) => {
    expect(toKey(key, 'Owner')).toBe(stored);
  });

  it.each([[{}], [['a']], [true], [Symbol('a')], [Promise.resolve('a')]])('%o is refused', (key) => {
    expect(() => toKey(key, 'Owner')).toThrow(/^Owner: key is .+: expected text or a number\.$/s);
  });

  it('is kept whole up to 256 characters, and beyond that as its start and a hash', () => {
    expect(toKey('a'.repeat(256), 'Owner')).toBe('a'.repeat(256));
    expect(toKey('a'.repeat(257), 'Owner')).toMatch(/^a{64}…[0-9a-f]{64}$/);
  });

  it('stays apart from every other long key, also one that is not valid Unicode', () => {
    const keys = ['x', 'y', '\ud800', '\ud801', 'x'].map((end) => toKey('a'.repeat(300) + end, 'Owner'));
    expect(new Set(keys).size).toBe(4);
  });
});
