import type { Result } from '../circuit/ticket.js';
import type { Totals } from './snapshot.js';

/** A circuit's counts. Those of a key or a target also add to their breaker's. */
export class Tally implements Totals {
  successes = 0;
  failures = 0;
  ignored = 0;
  timeouts = 0;
  rejected = 0;
  retries = 0;
  fallbacks = 0;
  opens = 0;
  inFlight = 0;

  constructor(private readonly parent: Tally | undefined) {}

  add(total: keyof Totals): void {
    this[total]++;
    this.parent?.add(total);
  }

  addInFlight(change: number): void {
    this.inFlight += change;
    this.parent?.addInFlight(change);
  }

  addResult(result: Result): void {
    if (result === 'success') this.successes++;
    else if (result === 'ignore') this.ignored++;
    else this.failures++;
    if (result === 'timeout') this.timeouts++;
    this.parent?.addResult(result);
  }

  totals(): Totals {
    const { successes, failures, ignored, timeouts, rejected, retries, fallbacks, opens } = this;
    return { successes, failures, ignored, timeouts, rejected, retries, fallbacks, opens };
  }
}
