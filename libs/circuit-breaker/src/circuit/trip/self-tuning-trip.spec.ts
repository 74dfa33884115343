import { describe, expect, it } from '@jest/globals';
import type { Breaker } from 'nestjs-firebreak';
import { seeded } from '../../../../../bench/outages/random.js';
import { breakerWith, deferred, never, outcomeOf, pass, play } from '../../../../../test/support/calls.js';
import { httpError, useFakeTimers } from '../../../../../test/support/ways.js';
import { LIMIT, TRIP } from '../tuning.js';

const LEAD = TRIP.decisiveLead;

useFakeTimers();

/** How many failures, `gapMs` apart, open the breaker. */
async function failuresToOpen(breaker: Breaker, gapMs: number): Promise<number> {
  const { opens } = breaker.snapshot().totals;
  for (let failures = 1; failures <= 100; failures++) {
    await pass(gapMs);
    await play(breaker, 'U');
    if (breaker.snapshot().totals.opens > opens) return failures;
  }
  return Infinity;
}

describe('the default trip', () => {
  it('opens when failures have a decisive lead over successes, and says so', async () => {
    const breaker = breakerWith();
    await play(breaker, 'U'.repeat(LEAD - 2) + 'SUU');
    expect(breaker.state).toBe('closed');
    await play(breaker, 'U');
    expect(breaker.snapshot()).toMatchObject({
      state: 'open',
      lastTrip: { rule: 'failureLead', value: LEAD, threshold: LEAD },
    });
  });

  describe.each([
    ['from boot', ''],
    ['after a clean history', 'S'.repeat(500)],
    ['after a noisy history', 'USS'.repeat(200)],
  ])('%s', (_when, history) => {
    it.each([0, 1, 200, 60_000, 3_600_000])('opens within 30 failures in a row, %i ms apart', async (gapMs) => {
      const breaker = breakerWith();
      await play(breaker, history);
      const failures = await failuresToOpen(breaker, gapMs);
      expect(failures).toBeGreaterThan(3);
      expect(failures).toBeLessThanOrEqual(30);
    });

    it('is not opened by one call, however often it is retried', async () => {
      const breaker = breakerWith({ retry: { attempts: 60, delay: '1s', factor: 1, budget: false } });
      for (const step of history)
        await outcomeOf(
          breaker.execute(async () => (step === 'S' ? 1 : Promise.reject(new Error())), { retry: false }),
        );
      const call = play(breaker, 'F');
      await pass(120_000);
      await call;
      expect(breaker.snapshot().totals).toMatchObject({ retries: 59, opens: 0 });
    });
  });

  it('needs far fewer failures from a quiet service that is usually well than from an unknown one', async () => {
    const breaker = breakerWith();
    await play(breaker, 'S'.repeat(200));
    const failures = await failuresToOpen(breaker, 60_000);
    expect(failures).toBeLessThan((await failuresToOpen(breakerWith(), 60_000)) / 2);
  });

  it('lets a clump of failures pass, however well the service usually is', async () => {
    const breaker = breakerWith();
    await play(breaker, 'S'.repeat(1000) + 'F'.repeat(LEAD - 1));
    await pass(5000);
    await play(breaker, 'S'.repeat(30));
    expect(breaker.snapshot().totals.opens).toBe(0);
  });

  it.each([0, 10, 1000, 60_000])('stays closed on a steady 30%% of errors, %i ms apart', async (gapMs) => {
    const random = seeded(gapMs, 0);
    const breaker = breakerWith();
    for (let call = 0; call < 2000; call++) {
      await play(breaker, random() < 0.3 ? 'F' : 'S');
      await pass(gapMs);
    }
    expect(breaker.snapshot().totals.opens).toBe(0);
  });

  it('never takes a dependency that is mostly broken from boot as usual', async () => {
    const breaker = breakerWith();
    await play(breaker, 'US'.repeat(1000) + 'UUS'.repeat(LEAD));
    expect(breaker.state).toBe('open');
  });

  it('is not fooled by errors that overtake the answers of a burst', async () => {
    const breaker = breakerWith();
    const answer = deferred();
    const calls = Array.from({ length: 400 }, (_, call) =>
      outcomeOf(breaker.execute(() => (call % 4 === 0 ? Promise.reject(new Error('down')) : answer.promise))),
    );
    await pass(3000);
    answer.resolve('ok');
    await Promise.all(calls);
    expect(breaker.snapshot().totals).toMatchObject({ failures: 100, opens: 0 });
  });

  it('opens when most calls fail at once and the rest are answered later', async () => {
    const breaker = breakerWith();
    const answer = deferred();
    const calls = Array.from({ length: 100 }, (_, call) =>
      outcomeOf(breaker.execute(() => (call % 4 === 0 ? answer.promise : Promise.reject(httpError(503))))),
    );
    await pass(100);
    answer.resolve('ok');
    await Promise.all(calls);
    expect(breaker.state).toBe('open');
  });

  it('opens on timeouts', async () => {
    const breaker = breakerWith({ timeout: '1s' });
    for (let call = 0; call < 30; call++) void outcomeOf(breaker.execute(never));
    await pass(1000);
    expect(breaker.state).toBe('open');
  });

  it.each([0, 1000])('takes as many failures for the fifth trip as for the first, %i ms apart', async (gapMs) => {
    const breaker = breakerWith();
    const counts: number[] = [];
    for (let trip = 0; trip < 5; trip++) {
      counts.push(await failuresToOpen(breaker, gapMs));
      await pass(30_000);
      await play(breaker, 'S'.repeat(1 + LIMIT.calmAnswers));
      expect(breaker.state).toBe('closed');
    }
    expect(new Set(counts).size).toBe(1);
  });

  it('counts no result of a call that began before the circuit last closed', async () => {
    const breaker = breakerWith();
    const late = deferred();
    const calls = Array.from({ length: 50 }, () => outcomeOf(breaker.execute(() => late.promise)));
    breaker.forceOpen();
    breaker.reset();
    late.reject(new Error('late'));
    await Promise.all(calls);
    expect(breaker.state).toBe('closed');
  });

  it('waits for a stated minimumCalls', async () => {
    expect(await failuresToOpen(breakerWith({ minimumCalls: 50 }), 0)).toBe(50);
  });

  it('waits for a stated minimumCallsPerSecond', async () => {
    expect(await failuresToOpen(breakerWith({ minimumCallsPerSecond: 2 }), 1000)).toBe(Infinity);
    expect(await failuresToOpen(breakerWith({ minimumCallsPerSecond: 2 }), 100)).toBeLessThanOrEqual(30);
  });

  it('waits for sustainFor, and starts again after a spike that passed', async () => {
    const breaker = breakerWith({ sustainFor: '5s' });
    await play(breaker, 'F'.repeat(500));
    await pass(6000);
    await play(breaker, 'S'.repeat(2 * LEAD) + 'F'.repeat(30));
    await pass(4999);
    await play(breaker, 'F');
    expect(breaker.state).toBe('closed');
    expect(await failuresToOpen(breaker, 1)).toBe(1);
  });
});
