import { expect, it, jest } from '@jest/globals';
import fc from 'fast-check';
import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import type { BreakerOptions } from 'nestjs-firebreak';
import { pass } from '../../../../test/support/calls.js';
import {
  after,
  fail,
  httpError,
  rig,
  succeed,
  useFakeTimers,
  WAYS_WITH_SIGNALS,
} from '../../../../test/support/ways.js';

useFakeTimers();

const ENDS = {
  succeed,
  fail,
  notFound: () => Promise.reject(httpError(404)),
  refused: () => Promise.reject(Object.assign(new Error('refused'), { code: 'ECONNREFUSED' })),
  busy: async () => new Response(null, { status: 503, headers: { 'retry-after': '0.02' } }),
};

const ms = fc.constantFrom(0, 10, 20, 50, 120);
const options = fc.record(
  {
    trip: fc.constant({ consecutiveFailures: 2 }),
    openFor: fc.constant(30),
    recovery: fc.constant('immediate' as const),
    timeout: fc.constantFrom(50, false as const),
    deadline: fc.constantFrom(50, 70),
    retry: fc.record({ delay: ms, jitter: fc.constant(false) }),
    hedge: fc.constant({ after: 20 }),
    idempotent: fc.constant(false),
    bulkhead: fc.constant({ maxConcurrent: 2, maxQueued: 2, queueTimeout: 50 }),
    rateLimit: fc.constant({ limit: 3, per: 50, maxWait: 50 }),
    targets: fc.constant(['a', 'b']),
    observeOnly: fc.constant(true),
  },
  { requiredKeys: ['openFor'] },
);
const caller = fc.record({
  gapMs: ms,
  abortAfterMs: fc.option(ms, { freq: 2 }),
  attempts: fc.array(fc.tuple(ms, fc.constantFrom(...Object.values(ENDS))), { minLength: 1, maxLength: 3 }),
});

it.each(WAYS_WITH_SIGNALS)(
  'settles every call through $name and lets go of everything, in any mix of options',
  async (way) => {
    const context = new AsyncLocalStorage<number>();
    const callers = fc.array(caller, { minLength: 1, maxLength: 10 });
    const property = fc.asyncProperty(
      options,
      fc.boolean(),
      callers,
      async (given: BreakerOptions, hasFallback, plans) => {
        const fellBack: unknown[] = [];
        const fallback = hasFallback ? () => (fellBack.push(context.getStore()), after(10)()) : undefined;
        const { breaker, call } = rig(way, given, { fallback });
        const signals: AbortSignal[] = [];
        const faults: string[] = [];
        let [settled, runs] = [0, 0];

        for (const [id, { gapMs, abortAfterMs, attempts }] of plans.entries()) {
          const controller = new AbortController();
          signals.push(controller.signal);
          const startedAt = Date.now();
          let [isSettled, tries] = [false, 0];
          const work = () => {
            runs++;
            if (isSettled || controller.signal.aborted) faults.push(`call ${id} ran after its end`);
            if (context.getStore() !== id) faults.push(`call ${id} ran as ${context.getStore()}`);
            return after(...attempts[tries++ % attempts.length]!)();
          };
          // A zero delay that is set while fake timers run becomes 1 ms.
          const limitMs = Math.min(abortAfterMs ?? Infinity, Number(given.deadline ?? Infinity) + 10) + 1;
          void context.run(id, call, work, controller.signal).then(() => {
            isSettled = true;
            settled++;
            if (Date.now() - startedAt > limitMs) faults.push(`call ${id} ended late`);
          });
          if (abortAfterMs !== null) setTimeout(() => controller.abort('left'), abortAfterMs);
          await pass(gapMs);
        }
        await pass(5000);

        const { totals, ...snapshot } = breaker.snapshot();
        expect([faults, settled, jest.getTimerCount()]).toEqual([[], plans.length, 0]);
        expect(snapshot).toMatchObject({ inFlight: 0, queued: 0, probes: 0 });
        expect(totals.successes + totals.failures + totals.ignored + totals.rejected).toBe(
          plans.length + totals.retries,
        );
        expect(totals.successes + totals.failures).toBeLessThanOrEqual(runs);
        expect(new Set(fellBack).size).toBe(fellBack.length);
        expect(signals.flatMap((signal) => getEventListeners(signal, 'abort'))).toEqual([]);
        breaker.reset();
        expect(await Promise.all([breaker.execute(succeed), breaker.execute(succeed)])).toEqual(['ok', 'ok']);
      },
    );
    await fc.assert(property, { seed: 40 + WAYS_WITH_SIGNALS.indexOf(way), numRuns: 100 });
  },
);
