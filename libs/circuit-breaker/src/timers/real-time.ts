// Housekeeping that no caller waits for. A test's fake timers never see it.
import * as timers from 'node:timers';

const real = { ...timers };

export function areTimersFake(): boolean {
  return setTimeout !== real.setTimeout;
}

export function afterThisTurn(chore: () => void): void {
  real.setImmediate(chore);
}

export function whenConvenient(chore: () => void, ms: number): void {
  real.setTimeout(chore, ms).unref();
}
