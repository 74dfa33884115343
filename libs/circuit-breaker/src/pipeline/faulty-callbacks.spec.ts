import { describe, expect, it, jest } from '@jest/globals';
import { CircuitBreaker, CircuitBreakerRegistry, Fallback } from 'nestjs-firebreak';
import { filter, map } from 'rxjs';
import { pass, play } from '../../../../test/support/calls.js';
import { fail, rig, succeed, useFakeTimers, WAYS } from '../../../../test/support/ways.js';

useFakeTimers();

const bug = new Error('bug');
const throwing = (): never => {
  throw bug;
};
const rejecting = (() => Promise.reject(bug)) as () => never;
const loggerWith = (overrides = {}) => ({ log: jest.fn(), warn: jest.fn(), error: jest.fn(), ...overrides });

describe.each(WAYS)('through $name', (way) => {
  it.each([
    ['throws', throwing, 'bug'],
    ['is async', rejecting, "Return 'success', 'failure', 'ignore', 'retry' or undefined"],
    ['returns true', () => true as never, 'It returned true'],
  ])('a classify that %s is reported, and the built-in decides', async (_, classify, text) => {
    const { breaker, call, events } = rig(way, { classify });
    expect([await call(succeed), await call(fail)]).toEqual(['ok', new Error('down')]);
    expect(breaker.snapshot().totals).toMatchObject({ successes: 1, failures: 1 });
    const report = {
      type: 'error',
      breaker: 'test',
      source: 'classify',
      error: { message: expect.stringContaining(text) },
    };
    expect(events.filter(({ type }) => type === 'error')).toMatchObject([report, report]);
  });

  it.each([throwing, rejecting])("a retry's `when` that fails is reported, and counts as absent (%o)", async (when) => {
    const { breaker, call, events } = rig(way, { retry: { delay: 0, when } });
    expect(await call(fail)).toEqual(new Error('down'));
    expect(breaker.snapshot().totals.failures).toBe(3);
    expect(events).toContainEqual(expect.objectContaining({ type: 'error', source: 'when' }));
  });

  it('listeners and a logger that all throw change neither results nor states', async () => {
    const warning = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const registry = new CircuitBreakerRegistry({
      breakers: { test: { trip: { failureCount: 1 }, openFor: 10, recovery: 'immediate' } },
      logger: { log: rejecting, warn: throwing, error: throwing, debug: throwing },
    });
    const states: string[] = [];
    registry.events$.subscribe(throwing);
    registry.events$.subscribe({ next: rejecting });
    registry.events$.subscribe((event) => event.type === 'state-change' && states.push(event.to));
    const call = way.bind(registry, 'test', { fallback: () => 'spare' });
    expect([await call(fail), await call(succeed)]).toEqual(['spare', 'spare']);
    await pass(10);
    expect(await call(succeed)).toBe('ok');
    // RxJS would rethrow a listener's error from a timer.
    await pass(1);
    expect(states).toEqual(['open', 'half-open', 'closed']);
    expect(warning.mock.calls).toEqual([[expect.stringContaining('logger threw: Error: bug')]]);
  });
});

it.each([
  [() => true, 'spare'],
  [() => false, 'down'],
  [throwing, 'spare'],
])("a fallback's `when` of %o gives %s", async (when, answer) => {
  class Service {
    @CircuitBreaker('test')
    @Fallback(() => 'spare', { when })
    get(): Promise<string> {
      return Promise.reject('down');
    }
  }
  const { registry, events } = rig(WAYS[0]!);
  expect(await registry.attach(new Service()).get().catch(String)).toBe(answer);
  expect(events.some(({ type }) => type === 'error')).toBe(when === throwing);
});

it('keeps a listener that throws subscribed, also behind pipe, and logs it once in 10 s', async () => {
  const logger = loggerWith();
  const registry = new CircuitBreakerRegistry({ breakers: { test: {} }, logger });
  const listener = jest.fn(throwing);
  registry.events$.pipe(filter(Boolean)).subscribe(listener);
  for (const [waitMs, lines] of [
    [0, 1],
    [9999, 1],
    [1, 2],
  ] as const) {
    await pass(waitMs);
    await play(registry.get('test'), 'S');
    expect(logger.error).toHaveBeenCalledTimes(lines);
  }
  expect(listener).toHaveBeenCalledTimes(3);
  expect(logger.error).toHaveBeenLastCalledWith(expect.stringMatching(/listener on events\$ failed: .bug/), bug.stack);
});

it("gives an operator's error to the listener's error handler, or else to the log", async () => {
  const [logger, error, complete] = [loggerWith(), jest.fn(), jest.fn()];
  const registry = new CircuitBreakerRegistry({ breakers: { test: {} }, logger });
  registry.events$.pipe(map(throwing)).subscribe({ error });
  registry.events$.subscribe({ complete });
  await play(registry.get('test'), 'S');
  expect([error.mock.calls, logger.error.mock.calls]).toEqual([[[bug]], []]);
  registry.events$.pipe(map(throwing)).subscribe();
  await play(registry.get('test'), 'S');
  await registry.close();
  expect([logger.error.mock.calls.length, complete.mock.calls.length]).toEqual([1, 1]);
});

it('logs whatever a callback throws, on one line', async () => {
  const unreadable = Object.defineProperty({}, 'message', { get: throwing });
  for (const thrown of [undefined, 'two\nlines', Object.create(null), unreadable]) {
    const logger = loggerWith();
    const classify = () => {
      throw thrown;
    };
    const registry = new CircuitBreakerRegistry({ breakers: { test: { classify } }, logger });
    expect(await registry.get('test').execute(succeed)).toBe('ok');
    expect(logger.error.mock.calls).toEqual([[expect.stringMatching(/^Breaker .test.: classify failed: .+$/)]]);
  }
});
