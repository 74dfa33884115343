import { describe, expect, it, jest } from '@jest/globals';
import { CircuitBreakerRegistry, type BreakerOptions } from 'nestjs-firebreak';
import { never, outcomeOf, pass } from '../../../../test/support/calls.js';
import { after, fail, useFakeTimers, WAYS, type Caller, type Way } from '../../../../test/support/ways.js';

useFakeTimers();

function layers(way: Way, outer: BreakerOptions = {}, inner: BreakerOptions = {}) {
  const registry = new CircuitBreakerRegistry({
    defaults: { trip: false, retry: { attempts: 3, budget: false, jitter: false } },
    breakers: { outer, middle: {}, inner },
    logger: false,
  });
  return ['outer', 'middle', 'inner'].map((name) => way.bind(registry, name)) as [Caller, Caller, Caller];
}

async function finish(call: Promise<unknown>) {
  const result = outcomeOf(call);
  await pass(600_000);
  return result;
}

const asCause = (cause: unknown) => after(50, () => Promise.reject(new Error('wrapped', { cause })))();

describe.each(WAYS)('through $name', (way) => {
  describe.each<[string, () => Promise<unknown>]>([
    ['an Error', fail],
    ['a string', () => Promise.reject('down')],
    ['a plain object', () => Promise.reject({ status: 'error' })],
    ['a failing Response', async () => new Response('', { status: 503 })],
    ['no answer', never],
  ])('three layers call a dependency that gives %s 3 times', (_, dead) => {
    it.each([[undefined], [asCause]])('when they pass it on with %o', async (wrap) => {
      const [outer, middle, inner] = layers(way, {}, { timeout: 100 });
      const work = jest.fn(dead);
      await finish(outer(() => middle(() => inner(work).catch(wrap)).catch(wrap)));
      expect(work).toHaveBeenCalledTimes(3);
    });
  });

  it('makes 3 calls in all when layers replace the error', async () => {
    const [outer, middle, inner] = layers(way);
    const work = jest.fn(fail);
    await finish(outer(() => middle(() => inner(work).catch(fail)).catch(fail)));
    expect(work).toHaveBeenCalledTimes(3);
  });

  it('makes 3 calls in all when the outer timeout comes first', async () => {
    const [outer, , inner] = layers(way, { timeout: 50 });
    const work = jest.fn(fail);
    await finish(outer(() => inner(work)));
    expect(work).toHaveBeenCalledTimes(3);
  });

  it.each<[BreakerOptions, number]>([
    [{ timeout: 100, deadline: 250 }, 2],
    [{ idempotent: false, timeout: 100 }, 1],
    [{ idempotent: false, deadline: 100 }, 1],
    [{ retry: false, timeout: 100 }, 3],
    [{ retry: false, deadline: 100 }, 3],
    [{ retry: { attempts: 1 }, timeout: 100 }, 3],
    [{ retry: { when: () => false }, timeout: 100 }, 3],
  ])('around an inner layer with %j, runs work that hangs %i times', async (options, runs) => {
    const [outer, , inner] = layers(way, {}, options);
    const work = jest.fn(never);
    await finish(outer(() => inner(work)));
    expect(work).toHaveBeenCalledTimes(runs);
  });

  it("retries the outer layer's own failure, and leaves the inner one its retries", async () => {
    const [outer, , inner] = layers(way);
    let [outerRuns, innerRuns] = [0, 0];
    const flaky = async () => (++innerRuns % 3 === 0 ? 'ok' : fail());
    expect(await finish(outer(() => inner(flaky).then((value) => (++outerRuns < 3 ? fail() : value))))).toBe('ok');
    expect(innerRuns).toBe(9);
  });

  it.each([new Error('cached'), 'down', undefined])(
    'retries %o again for later and concurrent calls',
    async (error) => {
      const [outer] = layers(way);
      const work = jest.fn(() => Promise.reject(error));
      await finish(outer(work));
      await finish(Promise.allSettled([outer(work), outer(work)]));
      expect(work).toHaveBeenCalledTimes(9);
    },
  );

  it("falls back at once, and stays closed, when an inner breaker's circuit is open", async () => {
    const registry = new CircuitBreakerRegistry({ breakers: { outer: { retry: true }, inner: {} }, logger: false });
    registry.get('inner').forceOpen();
    const outer = way.bind(registry, 'outer', { fallback: () => 'spare' });
    expect(await outer(() => way.bind(registry, 'inner')(fail))).toBe('spare');
    expect(registry.get('outer').snapshot().totals).toMatchObject({ ignored: 1, failures: 0, retries: 0 });
  });
});
