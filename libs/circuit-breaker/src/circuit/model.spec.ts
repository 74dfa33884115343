import { expect, it, jest } from '@jest/globals';
import { NotFoundException } from '@nestjs/common';
import fc from 'fast-check';
import { CallTimeoutError, CircuitOpenError, type CircuitState } from 'nestjs-firebreak';
import { deferred, pass } from '../../../../test/support/calls.js';
import { rig, useFakeTimers, WAYS_WITH_SIGNALS, type Way } from '../../../../test/support/ways.js';

useFakeTimers();

const OPEN_MS = 1000;
const TIMEOUT_MS = 2500;
const PROBE_SLOT_MS = 60_000;

const rules = fc.record({
  streak: fc.integer({ min: 1, max: 4 }),
  rate: fc.constantFrom(0.5, 0.75, 1),
  size: fc.integer({ min: 3, max: 6 }),
  minimumCalls: fc.integer({ min: 1, max: 3 }),
  probes: fc.integer({ min: 1, max: 3 }),
  hasTimeout: fc.boolean(),
});

const step = fc.oneof(
  { weight: 10, arbitrary: fc.constant({ kind: 'call' } as const) },
  {
    weight: 10,
    arbitrary: fc.record({
      kind: fc.constantFrom('succeed', 'succeed', 'fail', 'fail', 'fail', 'ignore', 'cancel'),
      which: fc.nat(5),
    }),
  },
  { weight: 4, arbitrary: fc.record({ kind: fc.constant('wait'), ms: fc.constantFrom(1, 500, 999, 1000, 59_000) }) },
  { weight: 1, arbitrary: fc.record({ kind: fc.constantFrom('forceOpen', 'forceClosed', 'reset', 'reset') }) },
);

type Rules = typeof rules extends fc.Arbitrary<infer T> ? T : never;
type Step = typeof step extends fc.Arbitrary<infer T> ? T : never;
type Ticket = { period: number; at: number };

/** The state machine as the manual tells it: plain lists, and no care for speed. */
class Model {
  state: CircuitState = 'closed';
  now = 0;
  /** Since the state began. `true` is a failure. */
  results: boolean[] = [];
  flying = new Set<Ticket>();
  private period = 0;
  private enteredAt = 0;

  constructor(private readonly rules: Rules) {}

  get probesOut() {
    const holdsSlot = ({ period, at }: Ticket) => period === this.period && this.now - at < PROBE_SLOT_MS;
    return this.state === 'half-open' ? [...this.flying].filter(holdsSlot).length : 0;
  }

  get retryAfterMs() {
    return this.enteredAt + OPEN_MS - this.now;
  }

  enter(state: CircuitState) {
    Object.assign(this, { state, results: [], period: this.period + 1, enteredAt: this.now });
  }

  moveTo(now: number) {
    this.now = now;
    if (this.state === 'open' && this.retryAfterMs <= 0) this.enter('half-open');
  }

  admit() {
    if (this.state === 'open' || this.state === 'forced-open') return undefined;
    if (this.state === 'half-open' && this.probesOut + this.results.length >= this.rules.probes) return undefined;
    const ticket = { period: this.period, at: this.now };
    this.flying.add(ticket);
    return ticket;
  }

  end(ticket: Ticket, failed: boolean | undefined) {
    const { streak, rate, size, minimumCalls, probes } = this.rules;
    this.flying.delete(ticket);
    if (ticket.period !== this.period || failed === undefined) return;
    this.results.push(failed);
    const failuresIn = (last: number) => this.results.slice(-last).filter(Boolean).length;
    const calls = Math.min(size, this.results.length);
    if (this.state === 'half-open') {
      if (failed) this.enter('open');
      else if (this.results.length === probes) this.enter('closed');
    } else if (this.state === 'closed') {
      if (failuresIn(streak) === streak || (calls >= minimumCalls && failuresIn(size) / calls >= rate))
        this.enter('open');
    }
  }
}

async function compare(way: Way, given: Rules, steps: Step[], seen: Set<string>) {
  const { breaker, call, events } = rig(way, {
    trip: { consecutiveFailures: given.streak, failureRate: given.rate },
    window: { calls: given.size },
    minimumCalls: given.minimumCalls,
    probes: given.probes,
    openFor: OPEN_MS,
    recovery: 'immediate',
    timeout: given.hasTimeout && TIMEOUT_MS,
  });
  const model = new Model(given);
  const totals = { successes: 0, failures: 0, ignored: 0, rejected: 0, timeouts: 0 };
  const running: { ticket: Ticket; work: ReturnType<typeof deferred>; caller: AbortController; result: unknown }[] = [];

  for (const next of steps) {
    if (next.kind === 'call') {
      const [ticket, work, caller] = [model.admit(), deferred(), new AbortController()];
      const result = call(() => work.promise, caller.signal);
      if (ticket !== undefined) running.push({ ticket, work, caller, result });
      else {
        totals.rejected++;
        expect(await result).toBeInstanceOf(CircuitOpenError);
      }
    } else if ('which' in next) {
      // Long waits in vain add up to a timeout, which has its own spec.
      const mayEnd = running.filter(
        ({ ticket }) => next.kind !== 'cancel' || !given.hasTimeout || ticket.at === model.now,
      );
      const ending = mayEnd[next.which % mayEnd.length];
      if (ending === undefined) continue;
      running.splice(running.indexOf(ending), 1);
      const outcome = next.kind === 'ignore' ? new NotFoundException() : { kind: next.kind };
      if (next.kind === 'cancel') ending.caller.abort(outcome);
      else ending.work[next.kind === 'succeed' ? 'resolve' : 'reject'](outcome);
      expect(await ending.result).toBe(outcome);
      totals[next.kind === 'succeed' ? 'successes' : next.kind === 'fail' ? 'failures' : 'ignored']++;
      model.end(ending.ticket, next.kind === 'succeed' ? false : next.kind === 'fail' || undefined);
    } else if (next.kind === 'wait') {
      const until = model.now + next.ms;
      await pass(next.ms);
      while (given.hasTimeout && running.length > 0 && running[0]!.ticket.at + TIMEOUT_MS <= until) {
        const { ticket, result } = running.shift()!;
        model.moveTo(ticket.at + TIMEOUT_MS);
        model.end(ticket, true);
        totals.failures++;
        totals.timeouts++;
        expect(await result).toBeInstanceOf(CallTimeoutError);
      }
      model.moveTo(until);
    } else {
      breaker[next.kind]();
      model.enter(({ forceOpen: 'forced-open', forceClosed: 'forced-closed', reset: 'closed' } as const)[next.kind]);
    }

    expect(breaker.snapshot()).toMatchObject({
      state: model.state,
      probes: model.probesOut,
      inFlight: running.length,
      totals,
      ...(model.state === 'open' && { retryAfterMs: model.retryAfterMs }),
      ...(model.state === 'closed' && { window: { calls: Math.min(given.size, model.results.length) } }),
    });
  }

  let state = 'closed';
  for (const event of events.filter((event) => event.type === 'state-change')) {
    expect(event.from).toBe(state);
    seen.add(`${state} -> ${(state = event.to)}`);
  }
  expect(state).toBe(model.state);
  jest.clearAllTimers();
}

it.each(WAYS_WITH_SIGNALS)('follows the model through $name, however events interleave', async (way) => {
  const seen = new Set<string>();
  const steps = fc.array(step, { maxLength: 80, size: 'max' });
  await fc.assert(
    fc.asyncProperty(rules, steps, (given, script) => compare(way, given, script, seen)),
    { seed: 20 + WAYS_WITH_SIGNALS.indexOf(way), numRuns: 100 },
  );
  // The runs must have been to the places that matter.
  expect([...seen]).toEqual(
    expect.arrayContaining([
      'half-open -> closed',
      'half-open -> open',
      'open -> forced-closed',
      'forced-open -> closed',
    ]),
  );
});
