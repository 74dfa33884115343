// What the default trip learns from a dependency's history, and what it makes of that.
import { describe, expect, it } from '@jest/globals';
import { resolveBreaker } from '../config/resolve.js';
import { SelfTuningTrip } from './trip/self-tuning-trip.js';
import { createWindow } from './window.js';

const RESULTS = { S: 'success', F: 'failure', I: 'ignore' };

function judging(history = '', options = {}) {
  const settings = resolveBreaker(options);
  const judge = new SelfTuningTrip();
  const window = createWindow(settings);
  let now = 1_000_000;
  const wait = (ms: number) => void (now += ms);
  /** Returns what ends the call, which gives the trip if there is one. */
  function begin() {
    const ticket = { startedAt: now };
    judge.begin(ticket, now);
    return (step: string) => judge.record(ticket, RESULTS[step], window, settings, now);
  }
  /** One call after another, each of `ms`: `S` succeeds, `F` fails and `I` is ignored. Stops at a trip. */
  function play(script: string, ms = 0) {
    for (const step of script) {
      const end = begin();
      wait(ms);
      const trip = end(step);
      if (trip) return trip;
    }
  }
  expect(play(history)).toBeUndefined();
  return { judge, wait, begin, play };
}

const ONE_IN_20 = 'F' + 'S'.repeat(19);

describe('the usual failure rate', () => {
  it.each([
    ['is 0 at first', '', 0],
    ['is that of the history', ONE_IN_20.repeat(100), 0.05],
    ['counts clumps of failures too', ('FFFF' + 'S'.repeat(16)).repeat(100), 0.2],
    ['leaves out ignored calls', ('FIIIII' + 'S'.repeat(9) + 'IIIII').repeat(100), 0.1],
    ['leaves out the present trouble', 'S'.repeat(100) + 'FFS'.repeat(10), 0],
    ['is at most 30%', 'FS'.repeat(200), 0.3],
  ])('%s', (_rule, history, rate) => {
    expect(judging(history).judge.usual().failureRate).toBeCloseTo(rate);
  });
});

describe('the usual latency', () => {
  function after(...stretches: [script: string, ms: number][]) {
    const { judge, play } = judging();
    for (const [script, ms] of stretches) play(script, ms);
    return judge.usual().latencyMs;
  }

  it('is unknown until there is an answer', () => {
    expect(after(['FI', 50])).toBeUndefined();
  });

  it('is the mean of the answers alone', () => {
    expect(after(['S', 10], ['FI', 500], ['S', 90])).toBe(50);
  });

  it('counts an answer for about three times the mean at most, from the eighth on', () => {
    expect(after(['S'.repeat(6), 10], ['S', 710])).toBe(110);
    expect(after(['S'.repeat(7), 10], ['S', 710])).toBe((70 + 31) / 8);
  });

  it('follows the last 1,000 answers', () => {
    expect(after(['S'.repeat(3000), 1000], ['S', 2000])).toBe(1001);
  });
});

describe('failures that last', () => {
  it.each([
    ['from boot', '', 14],
    ['after 50 clean calls', 'S'.repeat(50), 6],
    ['after 5,000 clean calls', 'S'.repeat(5000), 6],
    ['at 5% errors', ONE_IN_20.repeat(100), 8],
    ['at 5% errors that began 600 calls ago', 'S'.repeat(5000) + ONE_IN_20.repeat(30), 8],
    ['once those errors are 1,000 calls ago', ONE_IN_20.repeat(100) + 'S'.repeat(1000), 5],
    ['at 30% errors', 'FSSFSSFSSS'.repeat(200), 24],
  ])('open the circuit %s at the lead that this makes implausible', (_when, history, lead) => {
    expect(judging(history).play('F'.repeat(30), 1000)).toEqual({ rule: 'failureLead', value: lead, threshold: lead });
  });

  it.each([
    [999, 'F', false],
    [1000, 'F', true],
    [1000, 'S', false],
    [1000, 'I', false],
  ])('take a failure a second after the first: %i ms, then %s, %s', (ms, step, trips) => {
    const { play } = judging('S'.repeat(200) + 'F'.repeat(10));
    expect(play(step, ms) !== undefined).toBe(trips);
  });

  it('are timed from the first failure that successes have not made up for', () => {
    const { wait, play } = judging('S'.repeat(200) + 'FS');
    wait(5000);
    expect(play('F'.repeat(30))).toMatchObject({ value: 24, threshold: 24 });
  });
});

it('sees a lead in the result that joins two runs of failures, though older calls have succeeded since', () => {
  const { begin, play } = judging();
  const older = Array.from({ length: 24 }, begin);
  play('F'.repeat(12));
  const between = begin();
  play('F'.repeat(12));
  expect(older.map((end) => end('S')).filter(Boolean)).toEqual([]);
  expect(between('I')).toEqual({ rule: 'failureLead', value: 24, threshold: 24 });
});

it('judges the same if it is shrunk between calls', () => {
  const { judge, play } = judging();
  const trips = [...'SFS', ...'F'.repeat(24)].map((step) => (judge.shrink(), play(step)));
  expect(trips.findIndex(Boolean)).toBe(26);
});

describe('with sustainFor', () => {
  const breached = () => judging('F'.repeat(30), { sustainFor: 5000 });

  it.each(['S', 'I'])('only a failure opens the circuit, not %s', (step) => {
    const { play } = breached();
    expect([play(step, 5000), play('F')?.threshold]).toEqual([undefined, 24]);
  });

  it('a call in flight that hides part of the lead does not end the breach', () => {
    const { begin, play } = breached();
    begin();
    expect(play('F', 5000)).toMatchObject({ value: 31 });
  });

  it('a breach ends when the lead falls short, though failures are still ahead', () => {
    const { wait, play } = breached();
    wait(5000);
    expect(play('S'.repeat(20) + 'F'.repeat(20))).toBeUndefined();
  });
});
