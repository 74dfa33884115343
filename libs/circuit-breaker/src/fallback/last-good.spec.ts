import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { NotFoundException } from '@nestjs/common';
import { CircuitBreakerRegistry, CircuitBreakerSetupError, lastGood } from 'nestjs-firebreak';
import { lastValueFrom, of, throwError } from 'rxjs';
import { breakerWith, outcomeOf, pass } from '../../../../test/support/calls.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const down = new Error('down');

function cached(options = {}, breaker = breakerWith({ trip: false })) {
  const fallback = lastGood({ key: (id) => id, maxAge: '1m', ...options });
  const call = breaker.wrap(async (_id, answer: () => unknown) => answer(), { fallback });
  return {
    call,
    good: (id, value) => call(id, () => value),
    fail: (id, error = down) => outcomeOf(call(id, () => Promise.reject(error))),
  };
}

describe('lastGood', () => {
  it("answers a failure with its own key's latest value, and a miss with the error", async () => {
    const { good, fail } = cached();
    await good('a', 'old');
    await good('a', 'new');
    await good('b', 'other');
    expect([await fail('a'), await fail('b'), await fail('c')]).toEqual(['new', 'other', down]);
  });

  it('answers a refusal too, but not a 404', async () => {
    const breaker = breakerWith();
    const { good, fail } = cached({}, breaker);
    await good('a', 'kept');
    await good('b', 'deleted');
    expect(await fail('b', new NotFoundException())).toBeInstanceOf(NotFoundException);
    breaker.forceOpen();
    expect(await good('a', 'never fetched')).toBe('kept');
  });

  it.each([undefined, null, 0, '', false])('keeps %o like any other answer', async (value) => {
    const { good, fail } = cached();
    await good('a', value);
    expect(await fail('a')).toBe(value);
  });

  it('serves a value up to maxAge old, and serving it makes it no younger', async () => {
    const { good, fail } = cached({ maxAge: '10s' });
    await pass(5000);
    await good('a', 'kept');
    await pass(10_000);
    expect(await fail('a')).toBe('kept');
    await pass(1);
    expect(await fail('a')).toBe(down);
    expect(jest.getTimerCount()).toBe(0);
  });

  it('drops the answer that was used longest ago when it has maxEntries', async () => {
    const { good, fail } = cached({ maxEntries: 2 });
    await good('a', 1);
    await good('b', 2);
    await fail('a');
    await good('c', 3);
    expect([await fail('a'), await fail('b'), await fail('c')]).toEqual([1, down, 3]);
  });

  it('keeps 1,000 answers by default', async () => {
    const { good, fail } = cached();
    for (let id = 0; id <= 1000; id++) await good(id, id);
    expect([await fail(0), await fail(1)]).toEqual([down, 1]);
  });

  it.each([undefined, null, '', NaN])('bypasses the store for the key %o', async (id) => {
    const { good, fail } = cached();
    await good(id, "someone's secret");
    expect(await fail(id)).toBe(down);
  });

  it('reports a key that is an object, and stores nothing under it', async () => {
    const registry = new CircuitBreakerRegistry({ logger: false });
    const reported = [];
    registry.events$.subscribe((event) => event.type === 'error' && reported.push(event.error.message));
    const { good, fail } = cached({}, registry.register('api'));
    expect(await good({ user: 1 }, 'secret')).toBe('secret');
    expect(await fail({ user: 2 })).toBe(down);
    expect(reported[0]).toMatch(/^lastGood\(\): key is .*user.*: expected text or a number/);
  });

  it('names the answer before the method can change its arguments', async () => {
    const { call, fail } = cached({ key: (query) => query.id });
    const query = { id: 'a' };
    await call(query, () => ((query.id = 'b'), 'for a'));
    expect([await fail({ id: 'a' }), await fail({ id: 'b' })]).toEqual(['for a', down]);
  });

  it('is not changed by what callers do to their answers', async () => {
    const { good, fail } = cached();
    (await good('a', { items: [1] })).items.push(2);
    (await fail('a')).items.push(3);
    expect(await fail('a')).toEqual({ items: [1] });
  });

  it('forgets the older answer when the latest cannot be kept', async () => {
    const { good, fail } = cached();
    await good('a', 'old');
    expect(await (await good('a', new Response('body'))).text()).toBe('body');
    expect(await fail('a')).toBe(down);
  });

  it('keeps no value that was classified as a failure', async () => {
    const { good } = cached({}, breakerWith({ classify: ({ value }) => (value === 'bad' ? 'failure' : undefined) }));
    await good('a', 'fine');
    expect([await good('a', 'bad'), await good('a', 'bad'), await good('b', 'bad')]).toEqual(['fine', 'fine', 'bad']);
  });

  it("keeps an Observable's latest value", async () => {
    const fallback = lastGood({ key: () => 'prices', maxAge: '1m' });
    const watch = breakerWith().wrap((source) => source, { fallback });
    await lastValueFrom(watch(of(1, 2, 3)));
    expect(await lastValueFrom(watch(throwError(() => down)))).toBe(3);
  });

  it('gives each function its own store, even from one lastGood()', async () => {
    const fallback = lastGood({ key: () => 'same', maxAge: '1m' });
    const breaker = breakerWith();
    await breaker.wrap(async () => 'prices', { fallback })();
    expect(await outcomeOf(breaker.wrap(() => Promise.reject(down), { fallback })())).toBe(down);
  });

  it.each([
    [{ maxAge: '1m' }, /^lastGood\(\): key is undefined: expected a function that names the answer/],
    [{ key: 'id', maxAge: '1m' }, /key is .id.: expected a function that names the answer/],
    [{ key: String }, /maxAge is undefined: expected milliseconds/],
    [{ key: String, maxAge: 0 }, /maxAge is 0/],
    [{ key: String, maxAge: '1m', maxEntries: 0 }, /maxEntries is 0: expected a whole number from 1 to 10,000,000/],
    [{ key: String, maxAge: '1m', maxEntry: 5 }, /maxEntries/],
  ])('refuses the options %o', (options, message) => {
    expect(() => lastGood(options)).toThrow(CircuitBreakerSetupError);
    expect(() => lastGood(options)).toThrow(message);
  });
});
