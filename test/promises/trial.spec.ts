// The counts of a trial agree with what an enforcing breaker does to the same traffic.
import { describe, expect, it, jest } from '@jest/globals';
import { CircuitBreakerRegistry, CircuitOpenError, type BreakerOptions } from 'nestjs-firebreak';
import type { Conditions } from '../../bench/outages/scenario.js';
import { simulate } from '../../bench/outages/simulate.js';
import { breakerWith, never, outcomeOf, pass, play } from '../support/calls.js';
import { after, useFakeTimers } from '../support/ways.js';

const TRAFFIC = { name: '', seconds: 70, rate: 30, burst: 1, instances: 1, latencyMs: 40, timeoutMs: 0 };

/** Runs the traffic, and says what became of each call, in the order in which they were made. */
async function run(options: BreakerOptions, fault: Conditions) {
  const results: string[] = [];
  let held = 0;
  let breaker;
  const create = () => {
    breaker = breakerWith(options);
    breaker.core.runtime.events$.subscribe(({ waitedMs }) => void (waitedMs > 0 && held++));
    const call = (send) => {
      const index = results.push('pending') - 1;
      const work = ({ signal }) => (void signal, send());
      return breaker.execute(work).then(
        () => (results[index] = 'ok'),
        (error) => (results[index] = error.code ?? 'failed'),
      );
    };
    return { call, opens: () => 0 };
  };
  const at = (second: number) => (second >= 10 && second < 40 ? fault : {});
  await simulate({ ...TRAFFIC, at }, { name: '', create }, 3);
  return { results, held, ...breaker.snapshot() };
}

it.each<[string, BreakerOptions, Conditions]>([
  ['errors', {}, { errorRate: 1 }],
  ['a hang', {}, { hangs: true }],
  ['a hang, with a stated timeout', { timeout: '1s' }, { hangs: true }],
  ['stated rules', { trip: { consecutiveFailures: 5 }, openFor: '8s' }, { errorRate: 1 }],
  ['a bulkhead', { bulkhead: { maxConcurrent: 3, maxQueued: 2 } }, { slowdown: 5 }],
  ['a rate limit', { rateLimit: { limit: 25, maxWait: 200 } }, {}],
])('counts what enforcing does in %s', async (_, options, fault) => {
  const [enforced, observed] = [await run(options, fault), await run({ ...options, observeOnly: true }, fault)];
  const refused = enforced.results.flatMap((result, call) => (/OPEN|FULL|LIMITED/.test(result) ? [call] : []));
  const truth = {
    wouldRefuse: refused.length,
    wouldRefuseButSucceeded: refused.filter((call) => observed.results[call] === 'ok').length,
    wouldHold: enforced.held,
    wouldTimeOut: options.timeout ? 0 : enforced.totals.timeouts,
  };
  expect(truth.wouldRefuse).toBeGreaterThan(100);
  // Probes are drawn by chance, so the two runs may differ by the calls of about a second.
  const isOff = ([count, value]) => Math.abs(observed.trial[count] - value) > 15 + value / 10;
  expect(
    Object.entries(truth)
      .filter(isOff)
      .map(([count, value]) => [count, value, observed.trial[count]]),
  ).toEqual([]);
  expect([observed.held, observed.totals.rejected, observed.queued]).toEqual([0, 0, 0]);
});

describe('a trial', () => {
  useFakeTimers();

  it('counts the default timeout, and lets the work finish', async () => {
    const breaker = breakerWith({ observeOnly: true });
    let signal;
    const call = breaker.execute((context) => ((signal = context.signal), after(15_000)()));
    await pass(15_000);
    expect([await call, signal.aborted]).toEqual(['ok', false]);
    expect(breaker.snapshot()).toMatchObject({ trial: { wouldTimeOut: 1 }, totals: { successes: 1, timeouts: 0 } });
  });

  it('still enforces a stated timeout', async () => {
    const breaker = breakerWith({ observeOnly: true, timeout: 100 });
    const call = outcomeOf(breaker.execute(never));
    await pass(100);
    expect([await call, breaker.snapshot().trial!.wouldTimeOut]).toMatchObject([{ code: 'CALL_TIMEOUT' }, 0]);
  });

  const patient = { observeOnly: true, trip: { consecutiveFailures: 1 }, openFor: '1m', waitWhileOpen: '1h' };

  it('keeps a bounded number of finished jobs waiting, and counts them all', async () => {
    const breaker = breakerWith(patient);
    breaker.forceOpen();
    await play(breaker, 'S'.repeat(1500));
    expect([breaker.core.root.gate.size, breaker.snapshot().trial]).toEqual([
      1000,
      { wouldHold: 1500, wouldRefuse: 0, wouldRefuseButSucceeded: 0, wouldTimeOut: 0 },
    ]);
    breaker.reset();
    await pass(1000);
    breaker.forceOpen();
    await play(breaker, 'S');
    expect(breaker.core.root.gate.size).toBe(1);
  });

  it('that ends in an outage leaves no old failures to be taken for probes', async () => {
    const registry = new CircuitBreakerRegistry({ breakers: { jobs: patient }, logger: false });
    const breaker = registry.get('jobs');
    await play(breaker, 'F'.repeat(50));
    registry.update('jobs', { observeOnly: false });
    const work = jest.fn(async () => 'ok');
    void breaker.execute(work);
    await pass(61_000);
    expect(work).toHaveBeenCalledTimes(1);
  });

  it("counts for each key, and adds those to the breaker's", async () => {
    const breaker = breakerWith({ observeOnly: true, trip: { consecutiveFailures: 1 }, openFor: '1m' });
    await play(breaker.forKey('a'), 'FSSF');
    await play(breaker.forKey('b'), 'S');
    const counts = { wouldRefuse: 3, wouldRefuseButSucceeded: 2 };
    expect([breaker, breaker.forKey('a'), breaker.forKey('b')].map((each) => each.snapshot().trial)).toMatchObject([
      counts,
      counts,
      { wouldRefuse: 0 },
    ]);
  });
});

describe('the reason for a wait or a refusal', () => {
  useFakeTimers();

  it('is in the event, as the time that the attempt was held', async () => {
    const breaker = breakerWith({ bulkhead: { maxConcurrent: 1, maxQueued: 1 } });
    const events = [];
    breaker.core.runtime.events$.subscribe((event) => events.push(event));
    await Promise.all([breaker.execute(after(380)), breaker.execute(after(5)), pass(385)]);
    expect(events).toMatchObject([
      { latencyMs: 380, waitedMs: 0 },
      { latencyMs: 5, waitedMs: 380 },
    ]);
  });

  it('is on the error, and neither in its message nor in what a client gets', async () => {
    const host = breakerWith().forKey('internal.example');
    await play(host, 'U'.repeat(24));
    const error = (await outcomeOf(host.execute(never))) as CircuitOpenError;
    expect(error).toBeInstanceOf(CircuitOpenError);
    expect(error).toMatchObject({
      message: 'Breaker "test" refused the call: the circuit of its key is open.',
      key: 'internal.example',
      lastTrip: host.snapshot().lastTrip,
      lastFailure: { status: 503 },
    });
    expect(JSON.stringify(error.getResponse())).not.toMatch(/internal|failureLead/);
  });

  it('reaches a listener in order, though the next call may probe at once', async () => {
    const breaker = breakerWith();
    const states = [];
    breaker.core.runtime.stateChanges$.subscribe(({ to, snapshot }) => states.push([to, snapshot.state]));
    const reset = Object.assign(new Error('reset'), { code: 'ECONNRESET' });
    for (let call = 0; call < 24; call++) await outcomeOf(breaker.execute(() => Promise.reject(reset)));
    await pass(1);
    expect(states).toEqual([
      ['open', 'open'],
      ['half-open', 'half-open'],
    ]);
  });
});
