import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { Subject } from 'rxjs';
import { breakerWith, deferred, never, outcomeOf, pass, play } from '../../../../test/support/calls.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

/** Starts one call, whose attempts the test settles. */
function race(breaker, options?) {
  const attempts = [];
  const outcome = outcomeOf(
    breaker.execute(({ signal, target }) => {
      attempts.push({ ...deferred(), signal, target });
      return attempts.at(-1).promise;
    }, options),
  );
  return { attempts, outcome };
}

const hedge = { after: 100 };

describe('hedge', () => {
  it.each([0, 1])('starts a second attempt after `after`, and aborts only the loser (winner %i)', async (winner) => {
    const breaker = breakerWith({ hedge });
    const { attempts, outcome } = race(breaker);
    await pass(99);
    expect(attempts).toHaveLength(1);
    await pass(1);
    attempts[winner].resolve('won');
    expect(await outcome).toBe('won');
    expect([attempts[winner].signal.aborted, attempts[1 - winner].signal.aborted]).toEqual([false, true]);
    attempts[1 - winner].reject(new Error('aborted'));
    await pass(0);
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { successes: 1, failures: 0, retries: 1 } });
    expect(jest.getTimerCount()).toBe(0);
  });

  it.each([
    [undefined, 2],
    [3, 3],
  ])('with attempts %o makes %i in all', async (most, made) => {
    const { attempts } = race(breakerWith({ hedge: { after: 100, attempts: most } }));
    await pass(5000);
    expect(attempts).toHaveLength(made);
  });

  it('is no retry: a call that fails before `after` is over', async () => {
    const { attempts, outcome } = race(breakerWith({ hedge }));
    attempts[0].reject('down');
    await pass(500);
    expect([await outcome, attempts.length]).toEqual(['down', 1]);
  });

  it('waits for the other attempt when one fails, and falls back once when both have', async () => {
    const fallback = jest.fn((error) => `after ${error}`);
    const breaker = breakerWith({ hedge });
    const [saved, lost] = [race(breaker, { fallback }), race(breaker, { fallback })];
    await pass(100);
    for (const { attempts } of [saved, lost]) attempts[1].reject('first');
    await pass(0);
    saved.attempts[0].resolve('slow but well');
    lost.attempts[0].reject('second');
    expect([await saved.outcome, await lost.outcome]).toEqual(['slow but well', 'after second']);
    expect(fallback).toHaveBeenCalledTimes(1);
  });

  it("releases the body of a loser's Response", async () => {
    const { attempts, outcome } = race(breakerWith({ hedge }));
    await pass(100);
    const responses = [new Response('won'), new Response('lost')];
    attempts.forEach((attempt, index) => attempt.resolve(responses[index]));
    expect(await outcome).toBe(responses[0]);
    await pass(0);
    expect(responses.map((response) => response.bodyUsed)).toEqual([false, true]);
  });

  it('aborts every attempt when the caller cancels', async () => {
    const caller = new AbortController();
    const { attempts, outcome } = race(breakerWith({ hedge }), { signal: caller.signal });
    await pass(100);
    caller.abort('gone');
    expect(await outcome).toBe('gone');
    expect(attempts.map(({ signal }) => signal.aborted)).toEqual([true, true]);
  });

  it('draws on the retry budget: 10 and a fifth of the calls, which leaves none for a retry', async () => {
    const breaker = breakerWith({ hedge, trip: false });
    for (let call = 0; call < 100; call++) race(breaker);
    await pass(100);
    expect(breaker.snapshot().totals.retries).toBe(30);
    for (let call = 0; call < 2; call++) race(breaker, { retry: { delay: 0 } }).attempts[0].reject('down');
    await pass(0);
    expect(breaker.snapshot().totals.retries).toBe(31);
  });

  it('leaves alone a call that is not idempotent, and a probe', async () => {
    const breaker = breakerWith({ hedge, trip: { consecutiveFailures: 1 }, openFor: 100 });
    const payment = race(breaker, { idempotent: false });
    await pass(500);
    await play(breaker, 'F');
    await pass(100);
    const probe = race(breaker);
    await pass(500);
    expect([payment.attempts.length, probe.attempts.length]).toEqual([1, 1]);
  });

  it.each([{ bulkhead: { maxConcurrent: 1 } }, { rateLimit: { limit: 1 } }])(
    'stays within %j, and the first attempt goes on',
    async (limit) => {
      const { attempts, outcome } = race(breakerWith({ hedge, ...limit }));
      await pass(200);
      attempts[0].resolve('slow but well');
      expect([await outcome, attempts.length]).toEqual(['slow but well', 1]);
    },
  );

  it('takes no place in the queue of a bulkhead', async () => {
    const { attempts, outcome } = race(breakerWith({ hedge, bulkhead: { maxConcurrent: 1, maxQueued: 1 } }));
    await pass(200);
    attempts[0].resolve('won');
    expect([await outcome, attempts.length]).toEqual(['won', 1]);
  });

  it('goes to another target of a pool', async () => {
    const breaker = breakerWith({ hedge, targets: ['a', 'b'] });
    const { attempts } = race(breaker);
    await breaker.execute(() => 'turns the rotation back to a');
    await pass(100);
    expect(attempts.map(({ target }) => target)).toEqual(['a', 'b']);
  });

  it('does not hide a target that hangs: it leaves the rotation', async () => {
    const breaker = breakerWith({ hedge, targets: ['hung', 'b', 'c'], timeout: '1s', openFor: '1m' });
    for (let call = 0; call < 200; call++) {
      void outcomeOf(breaker.execute(({ target }) => (target === 'hung' ? never() : 'ok')));
      await pass(100);
    }
    expect(breaker.forKey('hung').state).toBe('open');
  });

  it('follows the stream that gives the first value, and unsubscribes from the other', async () => {
    const feeds = [new Subject(), new Subject()];
    const values = [];
    breakerWith({ hedge })
      .observe(({ attempt }) => feeds[attempt - 1])
      .subscribe((value) => values.push(value));
    await pass(100);
    for (const index of [1, 0, 1]) feeds[index].next(index);
    expect([values, feeds[0].observed]).toEqual([[1, 1], false]);
  });
});
