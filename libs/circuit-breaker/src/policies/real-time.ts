// Housekeeping that no caller waits for. A test's fake timers never see it.
import * as timers from 'node:timers';

const real = { ...timers, nextTick: process.nextTick };

export function areTimersFake(): boolean {
  return setTimeout !== real.setTimeout;
}

/** Runs once no promise job is left, so calls that follow each other closely share one chore. */
export function whenSettled(chore: () => void): void {
  real.nextTick(chore);
}

export function whenConvenient(chore: () => void, ms: number): void {
  real.setTimeout(chore, ms).unref();
}
