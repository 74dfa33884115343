import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { CircuitBreakerRegistry, CircuitBreakerSetupError, CircuitOpenError } from 'nestjs-firebreak';
import { breakerWith, deferred, outcomeOf, pass, play } from '../../../../test/support/calls.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const brittle = { trip: { consecutiveFailures: 1 }, openFor: '1s', recovery: 'immediate' };

async function touch(breaker, keys: Iterable<string | number>, script = 'S') {
  for (const key of keys) await play(breaker.forKey(key), script);
}

/** Those of the keys, one letter each, whose circuit still remembers a call. */
function remembered(breaker, keys: string) {
  const totalsOf = (key) => breaker.forKey(key).snapshot().totals;
  return [...keys].filter((key) => totalsOf(key).successes + totalsOf(key).failures > 0).join('');
}

describe('per-key circuits', () => {
  it('open one by one, and add up in the totals of their breaker', async () => {
    const breaker = breakerWith(brittle);
    await touch(breaker, 'a', 'F');
    expect(await outcomeOf(breaker.execute(() => 'ok', { key: 'a' }))).toBeInstanceOf(CircuitOpenError);
    expect(await breaker.execute(() => 'ok', { key: 'b' })).toBe('ok');
    expect(breaker.snapshot()).toMatchObject({
      state: 'closed',
      totals: { successes: 1, failures: 1, rejected: 1, opens: 1 },
      keys: { count: 2, notClosed: 1, circuits: [{ key: 'a', state: 'open' }] },
    });
  });

  it("are chosen by wrap's key, from the arguments", async () => {
    const breaker = breakerWith(brittle);
    await outcomeOf(breaker.wrap((_shard: number) => Promise.reject(new Error('down')), { key: (shard) => shard })(0));
    expect([breaker.forKey('0').state, breaker.forKey(1).state, breaker.state]).toEqual(['open', 'closed', 'closed']);
  });

  it("give a call with an empty key the breaker's own circuit, which does not hold back the keys", async () => {
    const breaker = breakerWith(brittle);
    await touch(breaker, [''], 'F');
    expect([breaker.state, breaker.forKey('a').state]).toEqual(['open', 'closed']);
  });

  it('refuse a key that is an object, which would put everyone on one circuit', async () => {
    expect(await outcomeOf(breakerWith().execute(() => 1, { key: {} }))).toBeInstanceOf(CircuitBreakerSetupError);
  });

  it("take '__proto__' as any other key", async () => {
    const breaker = breakerWith(brittle);
    await touch(breaker, ['__proto__'], 'F');
    expect(['__proto__', 'constructor'].map((key) => breaker.forKey(key).state)).toEqual(['open', 'closed']);
  });

  it("follow their breaker's override, new ones too, until reset() ends theirs as well", async () => {
    const breaker = breakerWith(brittle);
    const states = () => [...'abcn'].map((key) => breaker.forKey(key).state);
    await touch(breaker, 'a');
    await touch(breaker, 'b', 'F');
    breaker.forKey('c').forceClosed();
    breaker.forceOpen();
    expect(states()).toEqual(Array(4).fill('forced-open'));
    expect(await outcomeOf(breaker.forKey('new').execute(() => 'ok'))).toBeInstanceOf(CircuitOpenError);
    breaker.reset();
    expect(states()).toEqual(Array(4).fill('closed'));
  });

  it('are reset one at a time through forKey', async () => {
    const breaker = breakerWith(brittle);
    await touch(breaker, 'ab', 'F');
    breaker.forKey('a').reset();
    expect([breaker.forKey('a').state, breaker.forKey('b').state]).toEqual(['closed', 'open']);
  });
});

describe('maxKeys', () => {
  it('drops the key that was called longest ago, and looking at a key is no call', async () => {
    const breaker = breakerWith({ maxKeys: 3 });
    await touch(breaker, 'abca');
    expect(remembered(breaker, 'bxyz')).toBe('b');
    await touch(breaker, 'd');
    expect(remembered(breaker, 'abcd')).toBe('acd');
  });

  it('is 10,000 by default, with no timer for a closed key, and an open key outlasts any number of closed ones', async () => {
    const breaker = breakerWith(brittle);
    await touch(breaker, ['broken'], 'F');
    await touch(breaker, Array(12_000).keys());
    expect(breaker.snapshot().keys.count).toBe(10_000);
    expect(breaker.forKey('broken').state).toBe('open');
    expect(jest.getTimerCount()).toBe(1);
  });

  it('takes an idle key before any number of busy ones, so that their results still count', async () => {
    const breaker = breakerWith({ ...brittle, maxKeys: 51 });
    const slow = deferred();
    const busy = Array.from({ length: 50 }, (_, key) => outcomeOf(breaker.forKey(key).execute(() => slow.promise)));
    await touch(breaker, 'abc');
    slow.reject(new Error('down'));
    await Promise.all(busy);
    expect(breaker.snapshot().keys).toMatchObject({ count: 51, notClosed: 50 });
  });

  it('takes a key that was passed over as busy once its calls have ended, and overrides reach it meanwhile', async () => {
    const breaker = breakerWith({ maxKeys: 2 });
    const [first, second] = [deferred(), deferred()];
    const calls = [breaker.forKey('a').execute(() => first.promise)];
    await touch(breaker, 'bca');
    expect(remembered(breaker, 'abc')).toBe('ac');
    calls.push(breaker.forKey('c').execute(() => second.promise));
    first.resolve('ok');
    await calls[0];
    await touch(breaker, 'de');
    expect(remembered(breaker, 'acde')).toBe('ce');
    breaker.forceOpen();
    expect(breaker.forKey('c').state).toBe('forced-open');
  });

  it('holds when every key is busy or open', async () => {
    const [busy, open] = [breakerWith({ maxKeys: 2 }), breakerWith({ ...brittle, maxKeys: 2 })];
    const slow = deferred();
    const calls = [...'abcd'].map((key) => busy.forKey(key).execute(() => slow.promise));
    await touch(open, 'abac', 'F');
    expect(busy.snapshot().keys.count).toBe(2);
    expect(remembered(open, 'abc')).toBe('ac');
    slow.resolve('ok');
    expect(await Promise.all(calls)).toEqual(Array(4).fill('ok'));
  });

  it('never takes a forced key, until it is reset', async () => {
    const breaker = breakerWith({ ...brittle, maxKeys: 2 });
    await touch(breaker, 'a');
    breaker.forKey('a').forceOpen();
    breaker.forKey('b').forceClosed();
    await touch(breaker, 'cde', 'F');
    expect([breaker.forKey('a').state, breaker.forKey('b').state]).toEqual(['forced-open', 'forced-closed']);
    breaker.forKey('a').reset();
    await touch(breaker, 'f');
    expect(remembered(breaker, 'af')).toBe('f');
  });

  it("holds under the breaker's own override", async () => {
    const breaker = breakerWith({ maxKeys: 2 });
    breaker.forceOpen();
    await touch(breaker, 'abcde');
    expect(breaker.snapshot().keys.count).toBe(2);
  });

  it('takes a key that has recovered like any closed one', async () => {
    const breaker = breakerWith({ ...brittle, maxKeys: 2 });
    await touch(breaker, 'a', 'F');
    await pass(1000);
    await touch(breaker, 'abc');
    expect(remembered(breaker, 'abc')).toBe('bc');
  });

  it.each([
    [599_999, 'abd'],
    [600_000, 'bcd'],
  ])(
    'lets go of failed keys that crowd out the rest, ten minutes after their probe was due (%i ms)',
    async (ms, kept) => {
      const breaker = breakerWith({ ...brittle, maxKeys: 3 });
      await touch(breaker, 'ab', 'F');
      await pass(1000 + ms);
      await touch(breaker, 'cd');
      expect(remembered(breaker, 'abcd')).toBe(kept);
    },
  );

  it('applies at once when it is lowered', async () => {
    const registry = new CircuitBreakerRegistry({ logger: false });
    const breaker = registry.register('api', brittle);
    await touch(breaker, 'a', 'F');
    await touch(breaker, 'bcd');
    registry.update('api', { maxKeys: 2 });
    expect(remembered(breaker, 'abcd')).toBe('ad');
  });
});
