import { createHook } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it, jest } from '@jest/globals';
import { deferred, pass } from '../../../../test/support/calls.js';
import { useFakeTimers } from '../../../../test/support/ways.js';
import { whenConvenient } from './real-time.js';
import { Timers } from './timers.js';

const HOUR = 3_600_000;
const set = (timers: Timers, ms: number, wake = () => {}) => timers.set(ms, performance.now(), wake);

/** The Node timers that `act` starts. */
function timersOf(act: () => unknown): NodeJS.Timeout[] {
  const started = [];
  const hook = createHook({ init: (_id, type, _by, timer) => void (type === 'Timeout' && started.push(timer)) });
  hook.enable();
  act();
  hook.disable();
  return started;
}

describe('on the real clock', () => {
  it('calls of one length share a timer, which keeps the process alive only while one of them waits', async () => {
    const timers = new Timers();
    const started = timersOf(() => [HOUR, 2 * HOUR, HOUR].forEach((ms) => set(timers, ms).cancel()));
    expect(started).toHaveLength(2);
    const alarm = set(timers, HOUR);
    await nextTurn();
    const whileWaiting = started.map((timer) => timer.hasRef());
    alarm.cancel();
    await nextTurn();
    expect([whileWaiting, started.map((timer) => timer.hasRef())]).toEqual([
      [true, false],
      [false, false],
    ]);
  });

  it('a wait that only watches keeps nothing alive, and does not let go of one that does', () => {
    const timers = new Timers();
    const watch = () => timers.set(HOUR, performance.now(), () => {}, undefined, false);
    const watches = [];
    const [timer] = timersOf(() => watches.push(watch()));
    const held = [timer.hasRef()];
    const alarm = set(timers, HOUR);
    watch().cancel();
    held.push(timer.hasRef());
    alarm.cancel();
    held.push(timer.hasRef());
    watches[0].cancel();
    expect(held).toEqual([false, true, false]);
  });

  it('a wait that takes over the timer of a cancelled one rings', async () => {
    const timers = new Timers();
    const woken = deferred();
    set(timers, 20).cancel();
    set(timers, 20, () => woken.resolve('woken'));
    expect(await woken.promise).toBe('woken');
  });

  it('waits keep the process alive only until the app closes', async () => {
    const timers = new Timers();
    const alarms = [];
    const [before] = timersOf(() => alarms.push(set(timers, HOUR)));
    const whileOpen = before.hasRef();
    timers.close();
    alarms.push(set(timers, HOUR));
    const [after] = timersOf(() => alarms.push(set(timers, 2 * HOUR)));
    const whenClosed = [before.hasRef(), after.hasRef()];
    for (const alarm of alarms) alarm.cancel();
    await nextTurn();
    expect([whileOpen, whenClosed]).toEqual([true, [false, false]]);
  });

  it('a cancelled wait leaves nothing behind when the app closes', async () => {
    const timers = new Timers();
    set(timers, HOUR).cancel();
    await nextTurn();
    const listeners = process.listenerCount('beforeExit');
    timers.close();
    expect(process.listenerCount('beforeExit')).toBe(listeners);
  });

  it('housekeeping never keeps it alive', () => {
    const [timer] = timersOf(() => whenConvenient(() => {}, 1));
    expect(timer.hasRef()).toBe(false);
  });
});

describe('closed apps', () => {
  useFakeTimers();

  it('share one exit listener, from their first wait to their last', async () => {
    const before = process.listenerCount('beforeExit');
    const added = () => process.listenerCount('beforeExit') - before;
    const apps = [new Timers(), new Timers()];
    for (const timers of apps) timers.close();
    expect(added()).toBe(0);
    const wake = jest.fn();
    apps.forEach((timers, index) => set(timers, 100 + index, wake));
    await pass(100);
    expect(added()).toBe(1);
    await pass(1);
    expect([added(), wake.mock.calls.length]).toEqual([0, 2]);
  });
});
