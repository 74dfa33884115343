import { expect, it } from '@jest/globals';
import type { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { BehaviorSubject } from 'rxjs';
import { breakerWith, play } from '../../../../test/support/calls.js';
import { processWide } from '../errors/brand.js';

const { storage } = processWide<{ storage: AsyncLocalStorage<unknown> }>('nesting', () => {
  throw new Error('The library keeps its async context under another name.');
});

it('uses no async context for a call that has no retry, deadline or scarce slot', async () => {
  expect(await breakerWith({ timeout: '1s' }).execute(() => storage.getStore(), { fallback: () => 1 })).toBeUndefined();
});

it("shows none of a call's arguments when something that it made is logged", async () => {
  const logged = breakerWith({ retry: true }).wrap(async (_secret: string) =>
    inspect(Promise.resolve(), { depth: null }),
  );
  expect(await logged('hunter2')).not.toContain('hunter2');
});

it('switches async context off again once a probe has passed, though its stream lives on', async () => {
  const breaker = breakerWith({ trip: { failureCount: 1 }, openFor: 1, recovery: 'immediate' });
  await play(breaker, 'F');
  while (breaker.state === 'open') await sleep(1);
  let switchedOff!: Promise<void>;
  const disable = storage.disable.bind(storage);
  const subscription = breaker
    .observe(() => {
      expect(storage.getStore()).toBeDefined();
      switchedOff = new Promise((resolve) => (storage.disable = () => resolve(disable())));
      return new BehaviorSubject(1);
    })
    .subscribe();
  await switchedOff;
  expect(breaker.snapshot()).toMatchObject({ state: 'closed', inFlight: 1 });
  subscription.unsubscribe();
});
