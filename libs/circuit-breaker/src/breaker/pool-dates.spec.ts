import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import { CircuitBreakerRegistry } from 'nestjs-firebreak';

beforeEach(() => void jest.useFakeTimers({ now: 0 }));
afterEach(() => void jest.useRealTimers());

// One step each second. `-a` takes a target out, `+a` brings it back, and `=ab` sets the targets. `*` is the pool.
it.each([
  ['one target was out', '-a +a', 0],
  ['the targets took turns to be out', '-a +a -b +b', 0],
  ['the targets were replaced', '=bc =de', 0],
  ['all were out', '-a -b +a +b -a', 3],
  ['all were out until a new one came', '-a -b =abc', 3],
  ['the last closed target was removed', '-a =a +a', 3],
  ['the pool was forced open', '-* =abc +*', 3],
])('a pool is closed since it last had no closed target: %s', (_, steps, second) => {
  const registry = new CircuitBreakerRegistry({ logger: false, breakers: { pool: { targets: ['a', 'b'] } } });
  const pool = registry.get('pool');
  for (const [action, ...names] of steps.split(' ')) {
    jest.advanceTimersByTime(1000);
    if (action === '=') registry.update('pool', { targets: names });
    else (names[0] === '*' ? pool : pool.forKey(names[0]))[action === '-' ? 'forceOpen' : 'reset']();
  }
  expect(pool.snapshot()).toMatchObject({ state: 'closed', since: new Date(second * 1000).toISOString() });
});
