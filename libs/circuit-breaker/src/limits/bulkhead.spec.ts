import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { getEventListeners } from 'node:events';
import { BulkheadFullError, CallTimeoutError, CircuitBreakerRegistry, CircuitOpenError } from 'nestjs-firebreak';
import { Subject, of } from 'rxjs';
import { breakerWith, deferred, never, outcomeOf, pass } from '../../../../test/support/calls.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

/** Calls that stay in flight until the test settles them. `started` lists those that have begun. */
function callsOn(breaker) {
  const started: string[] = [];
  const call = (name: string, options = {}) => {
    const work = deferred();
    const outcome = outcomeOf(breaker.execute(() => (started.push(name), work.promise), options));
    return { ...work, outcome };
  };
  return { started, call };
}

describe('bulkhead', () => {
  it('runs exactly maxConcurrent calls, and by default refuses the next at once', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 2 } });
    const { started, call } = callsOn(breaker);
    const [, , third] = ['a', 'b', 'c'].map((name) => call(name));
    expect(await third.outcome).toBeInstanceOf(BulkheadFullError);
    expect(await third.outcome).toMatchObject({ code: 'BULKHEAD_FULL', breaker: 'test' });
    expect(started).toEqual(['a', 'b']);
    expect(breaker.snapshot()).toMatchObject({ inFlight: 2, queued: 0, totals: { rejected: 1, failures: 0 } });
  });

  it('queues exactly maxQueued calls, and starts one for each slot freed, in order', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1, maxQueued: 2 } });
    const { started, call } = callsOn(breaker);
    const [a, b, , d] = ['a', 'b', 'c', 'd'].map((name) => call(name));
    expect(await d.outcome).toBeInstanceOf(BulkheadFullError);
    expect(breaker.snapshot().queued).toBe(2);
    a.resolve('done');
    await pass(0);
    expect(started).toEqual(['a', 'b']);
    b.reject(new Error('down'));
    await pass(0);
    expect(started).toEqual(['a', 'b', 'c']);
  });

  it('never opens the circuit by its refusals, and they get the fallback', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1 }, trip: { consecutiveFailures: 1 } });
    void outcomeOf(breaker.execute(never));
    expect(await breaker.execute(never, { fallback: (error) => error.code })).toBe('BULKHEAD_FULL');
    expect(breaker.snapshot()).toMatchObject({ state: 'closed', window: { calls: 0 } });
  });

  it.each([
    [undefined, 10_000],
    ['300ms', 300],
  ])('with queueTimeout %s, refuses a call that has waited %i ms', async (queueTimeout, waitMs) => {
    const breaker = breakerWith({ timeout: false, bulkhead: { maxConcurrent: 1, maxQueued: 1, queueTimeout } });
    const { started, call } = callsOn(breaker);
    const [a, b] = [call('a'), call('b')];
    await pass(waitMs - 1);
    expect(breaker.snapshot().queued).toBe(1);
    await pass(1);
    expect(await b.outcome).toBeInstanceOf(BulkheadFullError);
    a.resolve('done');
    await pass(0);
    expect(started).toEqual(['a']);
  });

  it('sets no timer for a call that may wait for ever', async () => {
    const breaker = breakerWith({ timeout: false, bulkhead: { maxConcurrent: 1, maxQueued: 1, queueTimeout: false } });
    const { call } = callsOn(breaker);
    ['a', 'b'].forEach((name) => call(name));
    expect(jest.getTimerCount()).toBe(0);
    expect(breaker.snapshot().queued).toBe(1);
  });

  it('starts the timeout, and stops queueTimeout, when the call leaves the queue', async () => {
    const breaker = breakerWith({ timeout: 100, bulkhead: { maxConcurrent: 1, maxQueued: 1, queueTimeout: 95 } });
    const { call } = callsOn(breaker);
    const [a, b] = [call('a'), call('b')];
    await pass(90);
    a.resolve('a');
    await pass(99);
    b.resolve('b');
    expect(await b.outcome).toBe('b');
    expect(jest.getTimerCount()).toBe(0);
  });

  it('counts the wait toward the deadline, but not against the dependency', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1, maxQueued: 1 } });
    const { call } = callsOn(breaker);
    const [, b] = [call('a'), call('b', { deadline: 50 })];
    await pass(50);
    expect(await b.outcome).toBeInstanceOf(CallTimeoutError);
    expect(breaker.snapshot()).toMatchObject({ queued: 0, totals: { failures: 0 } });
  });

  it('lets a queued caller leave at once, with its own reason, and gives its place to another', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1, maxQueued: 3 } });
    const { started, call } = callsOn(breaker);
    const caller = new AbortController();
    const calls = [call('a'), call('b'), call('c', { signal: caller.signal }), call('d')];
    caller.abort('changed my mind');
    expect(await calls[2].outcome).toBe('changed my mind');
    expect(getEventListeners(caller.signal, 'abort')).toEqual([]);
    for (const each of [...calls, call('e')]) each.resolve('done');
    await pass(0);
    expect(started).toEqual(['a', 'b', 'd', 'e']);
    expect(breaker.snapshot().queued).toBe(0);
  });

  it('keeps the slot of timed-out work until that settles', async () => {
    const breaker = breakerWith({ timeout: 100, bulkhead: { maxConcurrent: 1, maxQueued: 1 } });
    const { started, call } = callsOn(breaker);
    const [a] = [call('a'), call('b')];
    await pass(500);
    expect(await a.outcome).toBeInstanceOf(CallTimeoutError);
    expect(started).toEqual(['a']);
    a.reject(new Error('late'));
    await pass(0);
    expect(started).toEqual(['a', 'b']);
  });

  it('holds no slot during a backoff', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1 }, retry: { attempts: 2, delay: 100 } });
    const retried = breaker.execute(async ({ attempt }) => (attempt === 1 ? Promise.reject(new Error('down')) : 2));
    await pass(0);
    expect(await breaker.execute(async () => 'between')).toBe('between');
    await pass(100);
    expect(await retried).toBe(2);
  });

  it('sends nothing from its queue to a dependency whose circuit has opened meanwhile', async () => {
    const breaker = breakerWith({ trip: { consecutiveFailures: 1 }, bulkhead: { maxConcurrent: 1, maxQueued: 2 } });
    const { started, call } = callsOn(breaker);
    const [a, b, c] = ['a', 'b', 'c'].map((name) => call(name));
    a.reject(new Error('down'));
    expect([await b.outcome, await c.outcome]).toEqual([expect.any(CircuitOpenError), expect.any(CircuitOpenError)]);
    expect(started).toEqual(['a']);
    breaker.reset();
    expect(await breaker.execute(async () => 'free')).toBe('free');
  });

  it('gives back the slot of a probe that it refuses', async () => {
    const breaker = breakerWith({
      trip: { consecutiveFailures: 1 },
      timeout: 100,
      openFor: 100,
      recovery: 'immediate',
      bulkhead: { maxConcurrent: 1 },
    });
    const { call } = callsOn(breaker);
    const stuck = call('stuck');
    await pass(200);
    expect(await call('probe').outcome).toBeInstanceOf(BulkheadFullError);
    stuck.resolve('late');
    await pass(0);
    await breaker.execute(async () => 'well');
    expect(breaker.state).toBe('closed');
  });

  it('lets a call made inside another share its slot, also after an await, and nobody else', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1 } });
    const pause = deferred();
    const outer = breaker.execute(async () => {
      await pause.promise;
      return breaker.execute(async () => 'inner');
    });
    expect(await outcomeOf(breaker.execute(async () => 'stranger'))).toBeInstanceOf(BulkheadFullError);
    pause.resolve(undefined);
    expect(await outer).toBe('inner');
  });

  it('is shared by all keys', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1 } });
    void outcomeOf(breaker.forKey('a').execute(never));
    expect(await outcomeOf(breaker.forKey('b').execute(never))).toBeInstanceOf(BulkheadFullError);
  });

  it("holds a stream's slot until it ends, and drains a long queue of instant ones without recursion", async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1, maxQueued: 5000 } });
    const feed = new Subject();
    const subscription = breaker.observe(() => feed).subscribe();
    let answered = 0;
    for (let i = 0; i < 5000; i++) breaker.observe(() => of(i)).subscribe(() => answered++);
    feed.next('first');
    expect(answered).toBe(0);
    subscription.unsubscribe();
    await pass(0);
    expect(answered).toBe(5000);
  });

  it('follows a change of its size, and lets its queue go when it is switched off', async () => {
    const registry = new CircuitBreakerRegistry({ logger: false });
    const { started, call } = callsOn(registry.register('db', { bulkhead: { maxConcurrent: 1, maxQueued: 9 } }));
    const [a] = ['a', 'b', 'c', 'd'].map((name) => call(name));
    registry.update('db', { bulkhead: { maxConcurrent: 2 } });
    await pass(0);
    expect(started).toEqual(['a', 'b']);
    registry.update('db', { bulkhead: { maxConcurrent: 1 } });
    a.resolve('done');
    await pass(0);
    expect(started).toEqual(['a', 'b']);
    registry.update('db', { bulkhead: false });
    await pass(0);
    expect(started).toEqual(['a', 'b', 'c', 'd']);
  });

  it('under observeOnly refuses nothing, and counts the calls that it would admit for when it is enforced', async () => {
    const registry = new CircuitBreakerRegistry({ logger: false });
    const { started, call } = callsOn(registry.register('db', { observeOnly: true, bulkhead: { maxConcurrent: 1 } }));
    const [, b] = [call('a'), call('b')];
    expect(started).toEqual(['a', 'b']);
    registry.update('db', { observeOnly: false });
    b.resolve('done');
    await pass(0);
    expect(await call('c').outcome).toBeInstanceOf(BulkheadFullError);
  });
});
