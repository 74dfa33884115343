import { describe, expect, it } from '@jest/globals';
import { Slots } from './slots.js';

/** Offers a call at each of these times, each of which ends at once, and returns the times of those admitted. */
function admittedAt(slots: Slots, turnMs: number, times: number[]): number[] {
  return times.filter((now) => {
    const ticket = { startedAt: now };
    const admitted = slots.take(ticket, turnMs, now);
    slots.giveBack(ticket);
    return admitted;
  });
}

const every = (gapMs: number, count: number, from = 0) => Array.from({ length: count }, (_, at) => from + at * gapMs);

describe('calls that return at once', () => {
  it.each([
    [4, 25],
    [1, 100],
    [0.25, 400],
  ])('pass a limit of %d every %i ms when a turn takes 100 ms', (limit, gapMs) => {
    const admitted = admittedAt(new Slots(limit, 0), 100, every(1, 2000));
    expect(admitted.slice(-3).map((at, index, last) => at - last[0])).toEqual([0, gapMs, 2 * gapMs]);
  });

  it('pass in a burst of one more than the limit, however long the slots were idle', () => {
    const slots = new Slots(4, 0);
    expect(admittedAt(slots, 100, every(0, 20))).toHaveLength(5);
    expect(admittedAt(slots, 100, every(0, 20, 3_600_000))).toHaveLength(5);
  });

  it('all pass without a turn, which also clears what earlier calls owed', () => {
    const slots = new Slots(4, 0);
    admittedAt(slots, 100, every(0, 20));
    expect(admittedAt(slots, 0, every(0, 20))).toHaveLength(20);
    expect(admittedAt(slots, 100, every(0, 20))).toHaveLength(5);
  });
});

describe('the limit in use', () => {
  it('is the mean number of calls in flight', () => {
    const slots = new Slots(10, 0);
    for (let call = 0; call < 5; call++) slots.take({ startedAt: 0 }, 0, 0);
    expect([slots.used(0), slots.used(100)]).toEqual([3, 3]);
  });

  it('is the share of the time that calls fill, if they seldom come', () => {
    const slots = new Slots(10, 5000);
    admittedAt(slots, 0, every(400, 20, 5400));
    expect([slots.used(100), slots.used(0)]).toEqual([0.25, 1]);
  });

  it('follows the last 8 calls', () => {
    const slots = new Slots(10, 0);
    admittedAt(slots, 0, [...every(100, 50, 100), 5900]);
    expect(slots.used(100)).toBe(0.5);
  });
});

it('takes back the slot of a call that is a minute old only when another call needs it', () => {
  const slots = new Slots(2, 0);
  const take = (now: number) => slots.take({ startedAt: now }, 0, now);
  expect([take(0), take(60_000), slots.inFlight]).toEqual([true, true, 2]);
  expect([take(60_000), take(60_000), slots.inFlight]).toEqual([true, false, 2]);
});
