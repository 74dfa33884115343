// The rules of docs/recovery.md, result by result. Through a breaker, its trip and timeouts would hide their edges.
import { describe, expect, it } from '@jest/globals';
import { AdaptiveRecovery } from './recovery/adaptive-recovery.js';

const RESULTS = { S: 'success', L: 'success', F: 'failure', R: 'failure' };

function recovering(script = '', { failureRate = 0, latencyMs = 10, isRelapse = false } = {}) {
  let now = 1_000_000;
  const recovery = new AdaptiveRecovery({ failureRate, latencyMs }, isRelapse, now);
  const limit = () => recovery.admission().limit;
  const wait = (ms: number) => void (now += ms);
  /** Waits for a slot. */
  function begin(repeat = false) {
    const ticket = { startedAt: now, timeoutMs: 30 * latencyMs, repeat };
    while (!recovery.admit(ticket, now)) ticket.startedAt = ++now;
    return ticket;
  }
  /** One call after another: `S` is timely, `L` takes ten times as long, `F` fails, and `R` is a retry that fails. */
  function play(steps: string) {
    for (const step of steps.replaceAll(' ', '')) {
      const ticket = begin(step === 'R');
      wait(step === 'L' ? 10 * latencyMs : latencyMs);
      expect(recovery.record(ticket, RESULTS[step], now)).toBeUndefined();
    }
    return limit();
  }
  const isRamping = (step = 'S') => limit() + 0.4 < play(step);
  const isOverIn = (ms: number) => recovery.isOver(now + ms);
  play(script);
  return { recovery, limit, wait, begin, play, isRamping, isOverIn, now: () => now };
}

describe('the ramp', () => {
  it.each(['LLL', 'FF', 'R'.repeat(20)])('neither grows nor ends on %s', (script) => {
    expect(recovering(script).limit()).toBe(4);
  });

  it.each(['LLLL', 'FFF', 'FFSFF'])('ends on %s, and the limit drops to what was in use', (script) => {
    expect(recovering(script).limit()).toBe(1);
  });

  it('grows on a retry that succeeds', () => {
    const { recovery, begin, limit, now } = recovering();
    recovery.record(begin(true), 'success', now());
    expect(limit()).toBe(6);
  });

  it('does not space calls out', () => {
    const { recovery, begin, now } = recovering();
    const start = now();
    for (let call = 0; call < 20; call++) recovery.record(begin(), 'ignore', start);
    expect(now()).toBe(start);
  });

  it.each([
    [0, 7.5],
    [3, 12],
  ])('stops when the limit is not in use: with %i other calls in flight, at %d', (others, limit) => {
    const { begin, play } = recovering('', { isRelapse: true });
    for (let call = 0; call < others; call++) begin();
    expect(play('S'.repeat(50))).toBe(limit);
  });

  it.each([
    ['100 calls a second', 197, 0, 0, 6, 0],
    ['10 calls a second', 197, 18_000, 0, 3, 0],
    ['10 calls in flight', 5, 0, 10, 6, 0],
    ['10 in flight, with 25% errors as usual', 5, 0, 10, 10, 0.25],
  ])('bears more failures the busier it is: %s', (_load, answers, idleMs, others, failures, failureRate) => {
    const { limit, wait, begin, play } = recovering('S'.repeat(answers), { failureRate });
    wait(idleMs);
    for (let call = 0; call < others; call++) begin();
    const before = limit();
    expect(play('F'.repeat(failures - 1))).toBe(before);
    expect(play('F')).toBeLessThan(before);
  });
});

describe('a hold', () => {
  it.each([
    ['a failure takes a tenth off', 'FFF FFFFF', 0, -0.5],
    ['an answer that queued takes a fifth of that', 'LLLL' + 'L'.repeat(10), 0, -0.2],
    ['an answer adds 0.06 of it', 'FFF' + 'S'.repeat(50), 0, 0.3],
    ['and 1.3 times the usual odds of failure', 'FFF' + 'S'.repeat(10), 0.25, 0.06 + 1.3 / 3],
  ])('moves the limit in steps: %s', (_rule, script, failureRate, change) => {
    expect(Math.log(recovering(script, { failureRate }).limit())).toBeCloseTo(change);
  });

  it('stops growing at three times the calls in flight', () => {
    expect(recovering('FFF' + 'S'.repeat(60), { failureRate: 0.25 }).limit()).toBe(3.11);
  });

  it.each([
    ['2 s and three answers', 'FFF', 1970, 'SSS', true],
    ['not sooner', 'FFF', 1969, 'SSS', false],
    ['not on two answers', 'FFF', 5000, 'SS', false],
    ['not on late answers', 'FFF', 5000, 'LLL', false],
    ['not on answers from before the last failure', 'FFF SSS F', 5000, 'SS', false],
    ['not on time from before it', 'FFF', 5000, 'F SSS', false],
    ['8 s, whatever the strain', 'FFF', 7990, 'F', true],
    ['not sooner under strain', 'FFF', 7989, 'F', false],
  ])('ends after a while: %s', (_when, before, ms, after, ends) => {
    const { wait, play, isRamping } = recovering(before);
    wait(ms);
    play(after);
    expect(isRamping()).toBe(ends);
  });

  it.each([
    [1, 'FFF FF SS'],
    [1.35, 'FFF' + 'S'.repeat(49)],
  ])('hands its limit to a gentler ramp, but no less than one call: %d', (limit, script) => {
    const { wait, play } = recovering(script);
    wait(2000);
    expect([play('S'), play('S')]).toEqual([limit, limit + 0.5]);
  });

  it.each([
    ['when it ramps after 8 s', 'LLLL', 'F', true],
    ['when one call at a time has not cured it in 8 s', 'SSSS LLLL', 'L', true],
    ['not if the last answers were timely', 'SSSS LLLL', 'S', false],
  ])('takes a higher latency as usual %s', (_when, before, after, isUsual) => {
    const { wait, play, isRamping } = recovering(before);
    wait(8000);
    play(after);
    expect(isRamping('L')).toBe(isUsual);
  });
});

describe('a limit that has fallen to a third', () => {
  const A_THIRD_FAIL = 'FSS'.repeat(12) + 'F';

  it.each([
    ['a third of the calls still fail', A_THIRD_FAIL, true],
    ['that, counted from the highest limit', 'S'.repeat(100) + A_THIRD_FAIL, true],
    ['not sooner', 'FSS'.repeat(12), false],
    ['not if half of them fail', 'FS'.repeat(20), false],
    ['not if that ended after the cut', 'FS'.repeat(14) + 'S'.repeat(12), false],
  ])('ramps again if load was not the cause: %s', (_when, script, ramps) => {
    expect(recovering('FFF' + script).isRamping()).toBe(ramps);
  });

  it('makes the next hold allow for those errors, though less with each call', () => {
    const { limit, play } = recovering('FFF' + A_THIRD_FAIL);
    while (limit() >= 1) play('F');
    const growth = () => -Math.log(limit() / play('S'.repeat(10)));
    const first = growth();
    expect(first).toBeCloseTo(0.06 + (1.3 * 0.35) / 0.65, 1);
    play('FFFFFFF');
    expect(growth()).toBeLessThan(first - 0.02);
  });
});

describe('the end', () => {
  it.each([
    ['two spells after strain', 'FFF' + 'S'.repeat(12), 4000 - 120],
    ['a minute without traffic', '', 60_000],
  ])('comes %s', (_when, script, ms) => {
    const { isOverIn } = recovering(script);
    expect([isOverIn(ms - 1), isOverIn(ms)]).toEqual([false, true]);
  });

  it('is put off by a queue, but not by a few late answers', () => {
    const isOverAfter = (late: string) => recovering('FFF' + 'S'.repeat(30) + late).isOverIn(10_000);
    expect([isOverAfter('LLL'), isOverAfter('LLLL')]).toEqual([true, false]);
  });

  it('waits for three latencies, if they are longer than 2 s', () => {
    const { recovery, begin, wait, now, isOverIn } = recovering('', { latencyMs: 1000 });
    for (const size of [4, 8]) {
      const tickets = Array.from({ length: size }, () => begin());
      wait(1000);
      for (const ticket of tickets) recovery.record(ticket, 'success', now());
    }
    expect([isOverIn(999), isOverIn(1000)]).toEqual([false, true]);
  });

  it('counts no failure among its 12 answers', () => {
    expect(recovering('F' + 'S'.repeat(11)).isOverIn(0)).toBe(false);
  });

  it('takes no call that hangs for a lack of traffic', () => {
    const { begin, isOverIn } = recovering();
    begin();
    expect(isOverIn(60_000)).toBe(false);
  });
});
