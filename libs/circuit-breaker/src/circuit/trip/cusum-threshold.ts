// How far failures must outnumber successes before a self-tuning circuit opens.

/** No failure rate above this is ever taken as usual, so a dependency that is broken from boot still trips. */
export const TOLERATED_FAILURE_RATE = 0.3;

/** The lead that the tolerated failure rate reaches less than once in a billion calls. */
export const DECISIVE_LEAD = 24;

/** Failures come in clumps, as when a connection drops, so a shorter lead must also last this long. */
export const LASTING_MS = 1000;

/**
 * The shortest lead that the recent `failures` among `calls` make unlikely; each failure makes the next less
 * surprising. The chance allowed falls with the square of the `answers` seen, so that its sum stays small.
 */
export function unlikelyLead(calls: number, failures: number, answers: number): number {
  const allowed = 1e-3 / (answers + 10) ** 2;
  let lead = 0;
  for (let chance = 1; chance > allowed && lead < DECISIVE_LEAD; lead++) {
    const rate = Math.min(TOLERATED_FAILURE_RATE, (failures + lead + 1) / (calls + lead + 1));
    chance *= rate / (1 - rate);
  }
  return lead;
}
