import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { CircuitBreakerRegistry, CircuitBreakerSetupError } from 'nestjs-firebreak';
import { deferred, never, outcomeOf, pass, play } from '../../../../test/support/calls.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const LEVELS = { openAt: 100, closeAt: 20, every: 100 };

function queue(options = {}) {
  const registry = new CircuitBreakerRegistry({ logger: false });
  const breaker = registry.register('queue', options);
  const events = [];
  registry.events$.subscribe((event) => events.push(event));
  const gauge = jest.fn(() => 0);
  /** The state of `circuit` after each reading. */
  async function read(levels: unknown[], circuit = breaker) {
    const states = [];
    for (const level of levels) {
      gauge.mockImplementation(typeof level === 'function' ? level : () => level);
      await pass(100);
      states.push(circuit.state);
    }
    return states.join(' ');
  }
  const eventsOf = (type) => events.filter((event) => event.type === type);
  return { registry, breaker, gauge, read, eventsOf };
}

describe('watch', () => {
  it('opens at openAt and closes at closeAt, with one change of state each', async () => {
    const { breaker, gauge, read, eventsOf } = queue();
    breaker.watch(gauge, LEVELS);
    expect(await read([99, 100, 500, 21, 20, 99])).toBe('closed open open open closed closed');
    expect(eventsOf('state-change')).toMatchObject([
      { to: 'open', snapshot: { lastTrip: { rule: 'gauge', value: 100, threshold: 100 } } },
      { from: 'open', to: 'closed' },
    ]);
  });

  it('reads at once and then each second, and closes at half of openAt, by default', async () => {
    const { breaker, gauge } = queue();
    breaker.watch(gauge.mockReturnValueOnce(10).mockReturnValueOnce(6).mockReturnValueOnce(5), { openAt: '10' });
    await pass(0);
    expect(breaker.state).toBe('open');
    await pass(1999);
    expect(breaker.state).toBe('open');
    await pass(1);
    expect(breaker.state).toBe('closed');
  });

  it('lets no probe through, however long it holds, and tells callers when it reads next', async () => {
    const { breaker } = queue({ openFor: 10 });
    breaker.watch(async () => 100, LEVELS);
    await pass(60_000);
    expect(await outcomeOf(breaker.execute(() => 'sent'))).toMatchObject({ state: 'open', retryAfterMs: 100 });
  });

  it('leaves a circuit that opened on failures alone while the gauge is low', async () => {
    const { breaker, gauge, read } = queue({ trip: { consecutiveFailures: 1 }, openFor: '1m' });
    await play(breaker, 'F');
    const stop = breaker.watch(gauge, LEVELS);
    await read([0, 50]);
    stop();
    expect(breaker.state).toBe('open');
  });

  it('takes a count as text or a bigint, as database drivers give it', async () => {
    const { breaker, gauge, read } = queue();
    breaker.watch(gauge, LEVELS);
    expect(await read(['100', 20n])).toBe('open closed');
  });

  it.each([NaN, undefined, null, '', 'many', { waiting: 1 }, () => JSON.parse('{'), () => Promise.reject('gone')])(
    'reports the reading %o, and changes nothing',
    async (broken) => {
      const { breaker, gauge, read, eventsOf } = queue();
      breaker.watch(gauge, LEVELS);
      expect(await read([broken, 100, broken, 0])).toBe('closed open open closed');
      expect(eventsOf('error')).toMatchObject(Array(2).fill({ breaker: 'queue', source: 'gauge' }));
    },
  );

  it('waits 5 s for a reading before it reports it and reads again, and drops it if it comes later', async () => {
    const { breaker, gauge, eventsOf } = queue();
    const late = deferred();
    breaker.watch(gauge.mockReturnValueOnce(late.promise).mockImplementation(never), LEVELS);
    await pass(4999);
    expect([gauge.mock.calls.length, eventsOf('error').length]).toEqual([1, 0]);
    await pass(1);
    expect([gauge.mock.calls.length, eventsOf('error').length]).toEqual([2, 1]);
    late.resolve(100);
    await pass(0);
    expect(breaker.state).toBe('closed');
  });

  it('holds until every gauge has let go', async () => {
    const { breaker, gauge, read } = queue();
    breaker.watch(gauge, LEVELS);
    const stop = breaker.watch(() => 100, LEVELS);
    expect(await read([100, 0, 100])).toBe('open open open');
    stop();
    expect(await read([100, 0])).toBe('open closed');
  });

  it('yields to an override, and holds again after reset()', async () => {
    const { breaker, gauge, read } = queue();
    breaker.watch(gauge, LEVELS);
    breaker.forceClosed();
    expect(await read([100])).toBe('forced-closed');
    breaker.reset();
    expect(breaker.state).toBe('open');
    breaker.forceOpen();
    expect(await read([0])).toBe('forced-open');
  });

  it.each([{}, { targets: ['a', 'b'] }])('on the breaker reaches every key or target (%j)', async (options) => {
    const { breaker, gauge, read } = queue(options);
    await play(breaker.forKey('a'), 'S');
    breaker.watch(gauge, LEVELS);
    for (const key of 'ab') expect(await read([100, 0], breaker.forKey(key))).toBe('open closed');
  });

  it('on a key holds that key alone, which is not evicted', async () => {
    const { breaker, gauge, read } = queue({ maxKeys: 2 });
    breaker.forKey('a').watch(gauge, LEVELS);
    for (const key of 'bcd') await play(breaker.forKey(key), 'S');
    expect(await read([100], breaker.forKey('a'))).toBe('open');
    expect([breaker.state, breaker.forKey('d').state]).toEqual(['closed', 'closed']);
  });

  it('on a target ends, in silence, when the target leaves the pool', async () => {
    const { registry, breaker, eventsOf } = queue({ targets: ['a', 'b'] });
    breaker.forKey('a').watch(() => 100, LEVELS);
    await pass(0);
    registry.update('queue', { targets: ['b'] });
    expect(jest.getTimerCount()).toBe(0);
    expect(eventsOf('state-change')).toMatchObject([{ target: 'a', to: 'open' }]);
  });

  it('lets go when it is stopped, also of a reading on its way', async () => {
    const { breaker, gauge, read } = queue();
    const stop = breaker.watch(gauge, LEVELS);
    const late = deferred();
    await read([100, 0, late.promise]);
    stop();
    late.resolve(100);
    expect(await read([100])).toBe('closed');
  });

  it('reads no more once the app has closed, and keeps its hold', async () => {
    const { registry, breaker, gauge } = queue();
    breaker.watch(gauge.mockReturnValue(100), LEVELS);
    await pass(0);
    await registry.close();
    breaker.watch(gauge, LEVELS)();
    breaker.watch(gauge, LEVELS);
    expect([jest.getTimerCount(), gauge.mock.calls.length, breaker.state]).toEqual([0, 1, 'open']);
  });

  it('does not keep the process alive', () => {
    jest.useRealTimers();
    const start = jest.spyOn(globalThis, 'setInterval');
    const stop = queue().breaker.watch(() => 0, LEVELS);
    expect(start.mock.results[0].value.hasRef()).toBe(false);
    stop();
    start.mockRestore();
  });

  it.each([
    [() => 0, {}, /openAt is undefined: expected a number/],
    [() => 0, { openAt: 5, closeAt: 5 }, /closeAt is 5, which is not below openAt \(5\)/],
    [() => 0, { openAt: 5, every: 0 }, /every is 0/],
    [() => 0, { openAt: 5, closesAt: 1 }, /closesAt.*Did you mean .closeAt/],
    [7, { openAt: 5 }, /the gauge is 7: expected a function/],
  ])('refuses %o with %j', (gauge, options, message) => {
    const watch = () => queue().breaker.watch(gauge, options);
    expect(watch).toThrow(CircuitBreakerSetupError);
    expect(watch).toThrow(message);
  });
});
