import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { install } from '@sinonjs/fake-timers';
import { deferred } from '../../../../test/support/calls.js';
import { EventLoopWatch } from '../shedding/event-loop.js';
import { LoadShedder } from '../shedding/load-shedder.js';
import { Timers } from './timers.js';

const realSetTimeout = setTimeout;
let clock;

afterEach(() => {
  jest.restoreAllMocks();
  jest.useRealTimers();
  clock?.uninstall();
  clock = undefined;
  globalThis.setTimeout = realSetTimeout;
});

function isShedding(): boolean {
  const { admit } = LoadShedder.prototype;
  jest.spyOn(LoadShedder.prototype, 'admit').mockImplementation(function (...args) {
    admit.apply(this, args);
    return false;
  });
  return !EventLoopWatch.shared.admit(() => 'normal');
}

describe('an overloaded process', () => {
  it.each([
    ['a function', (...args) => realSetTimeout(...args)],
    ['a proxy', new Proxy(realSetTimeout, {})],
  ])('sheds load when %s wraps setTimeout', (_, wrapper) => {
    globalThis.setTimeout = wrapper;
    expect(isShedding()).toBe(true);
  });

  it.each([
    ["Jest's timers", () => jest.useFakeTimers()],
    ["Jest's legacy timers", () => jest.useFakeTimers({ legacyFakeTimers: true })],
    ["a spy on Jest's timers", () => jest.useFakeTimers().spyOn(globalThis, 'setTimeout')],
    ["Sinon's timers", () => (clock = install({ toFake: ['setTimeout', 'clearTimeout'] }))],
  ])('sheds none under %s', (_, fake) => {
    fake();
    expect(isShedding()).toBe(false);
  });
});

it('waits work where setTimeout returns a bare number', async () => {
  globalThis.setTimeout = (...args) => Number(realSetTimeout(...args));
  const timers = new Timers();
  const woken = deferred();
  timers.set(5, performance.now(), () => {}).cancel();
  timers.set(5, performance.now(), () => woken.resolve('woken'));
  timers.close();
  expect(await woken.promise).toBe('woken');
});
