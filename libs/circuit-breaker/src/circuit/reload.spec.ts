import { beforeEach, describe, expect, it, jest } from '@jest/globals';
import { CircuitBreakerRegistry, type BreakerOptions } from 'nestjs-firebreak';
import { deferred, outcomeOf, pass, play } from '../../../../test/support/calls.js';
import { useFakeTimers } from '../../../../test/support/ways.js';
import { TRIP } from './tuning.js';

useFakeTimers();
beforeEach(() => void jest.spyOn(Math, 'random').mockReturnValue(0));

/** A breaker that has played `script` under one set of options, and now has another. */
async function reloaded(before: BreakerOptions, script: string, after: BreakerOptions) {
  const registry = new CircuitBreakerRegistry({ breakers: { test: before }, logger: false });
  await play(registry.get('test'), script);
  registry.reconfigure({ breakers: { test: after } });
  return registry.get('test');
}

describe('new options', () => {
  it.each([
    [{ window: '10s', probes: 2 }, 3],
    [{ window: '20s' }, 0],
    [{ window: { calls: 10 } }, 0],
  ])('restart the window only if its shape changes: %j leaves %i calls', async (options, calls) => {
    expect((await reloaded({ window: '10s' }, 'SFS', options)).snapshot().window.calls).toBe(calls);
  });

  it.each([
    [{ k: 2 }, 0],
    [{ k: 3 }, 1],
  ])('restart the throttle only if it changes: %j lets %i call through', async (throttle, successes) => {
    const before = { trip: false, throttle: { k: 2 } };
    const breaker = await reloaded(before, 'F'.repeat(20), { trip: false, throttle, probes: 2 });
    await play(breaker, 'S');
    expect(breaker.snapshot().totals.successes).toBe(successes);
  });

  it.each([
    ['keep a lead', {}, TRIP.decisiveLead - 4, { probes: 2 }, 4],
    ['keep a streak', { trip: { consecutiveFailures: 9 } }, 2, { trip: { consecutiveFailures: 5 } }, 3],
    ['put a stated rule in place of the default', {}, 2, { trip: { consecutiveFailures: 5 } }, 5],
    ['put the default in place of a stated rule', { trip: { consecutiveFailures: 5 } }, 2, {}, TRIP.decisiveLead],
  ])('%s', async (_rule, before, earlier, after, failures) => {
    const breaker = await reloaded(before, 'F'.repeat(earlier), after);
    await play(breaker, 'F'.repeat(failures - 1));
    expect(breaker.state).toBe('closed');
    await play(breaker, 'F');
    expect(breaker.state).toBe('open');
  });

  it('count the failures of calls that began under the old trip', async () => {
    const registry = new CircuitBreakerRegistry({ breakers: { test: { trip: false } }, logger: false });
    const work = deferred();
    const calls = Array.from({ length: 30 }, () => outcomeOf(registry.get('test').execute(() => work.promise)));
    await pass(5000);
    registry.reconfigure({ breakers: { test: { minimumCalls: 30 } } });
    work.reject(new Error('down'));
    await Promise.all(calls);
    expect(registry.get('test').state).toBe('open');
  });
});
