// Housekeeping on Node's own timers, which a test's fake timers never see.
import * as timers from 'node:timers';

const real = { ...timers, nextTick: process.nextTick };

/** Fakes are known by the marks that they leave. A `setTimeout` that is merely wrapped, as by a tracing agent, is real. */
export function areTimersFake(): boolean {
  return (
    // Sinon's fake timers, on which those of Jest and Vitest are built.
    'clock' in setTimeout ||
    // Jest's legacy timers, and a spy on any of the above.
    '_isMockFunction' in setTimeout ||
    // `mock.timers` of node:test, which marks only its `Date`.
    'isMock' in Date
  );
}

/** Called from a promise job, it runs `chore` once no other is left. Called from elsewhere, it runs it before them. */
export function afterMicrotasks(chore: () => void): void {
  real.nextTick(chore);
}

/** Runs `chore` after `ms`, or with 0 after the event loop's next poll for I/O. */
export function afterRealTime(chore: () => void, ms: number): void {
  if (ms === 0) real.setImmediate(chore);
  else real.setTimeout(chore, ms);
}

/** Runs `chore` after `ms`, unless the process has nothing else to do and exits. */
export function whenConvenient(chore: () => void, ms: number): void {
  real.setTimeout(chore, ms).unref();
}
