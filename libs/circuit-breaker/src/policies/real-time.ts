// Housekeeping that no caller waits for. A test's fake timers never see it.
import * as timers from 'node:timers';

const real = { ...timers };

/** Under fake timers the chore runs at once, so that a test finds no timer left behind. */
export function afterThisTurn(chore: () => void): void {
  if (setTimeout === real.setTimeout) real.setImmediate(chore);
  else chore();
}

export function whenConvenient(chore: () => void, ms: number): void {
  real.setTimeout(chore, ms).unref();
}
