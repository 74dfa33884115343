import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { CircuitOpenError } from 'nestjs-firebreak';
import { pass } from '../../../../test/support/calls.js';
import { brittle, countOf, fails, pool } from '../../../../test/support/pool.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const ordered = { ...brittle, strategy: 'ordered' };

describe("a pool with strategy: 'ordered'", () => {
  it('sends every call to the first target that admits it', async () => {
    const { route, faults, call } = pool(ordered);
    expect(await route(3)).toBe('aaa');
    faults.a = fails;
    expect(await route(3)).toBe('abb');
    faults.b = faults.c = fails;
    expect(await route(2)).toBe('bc');
    expect(await call()).toBeInstanceOf(CircuitOpenError);
  });

  it('retries on the next target, and starts the next call at the first', async () => {
    const { route } = pool({ strategy: 'ordered', retry: { attempts: 3 } }, { a: fails, b: fails });
    expect(await route(2)).toBe('abcabc');
  });

  it('probes a primary that is still down with one call', async () => {
    const { route } = pool(ordered, { a: fails });
    await route(1);
    await pass(1000);
    expect(await route(4)).toBe('abbb');
  });

  it('returns to the primary gradually, and leaves the third target alone', async () => {
    const { route, faults } = pool(ordered, { a: fails });
    await route(1);
    delete faults.a;
    const routes = [];
    for (const ms of [1000, 2500, 2500]) routes.push((await pass(ms), await route(100)));
    const [early, midway, late] = routes.map((each) => countOf('a', each));
    expect([early < 20, midway > 40 && midway < 70, late]).toEqual([true, true, 100]);
    expect(routes.join('')).not.toContain('c');
  });

  it('follows a new order and a new strategy', async () => {
    const { registry, route } = pool(ordered);
    registry.update('pool', { targets: ['c', 'a'] });
    expect(await route(2)).toBe('cc');
    registry.update('pool', { strategy: 'rotate' });
    expect(countOf('a', await route(4))).toBe(2);
  });
});
