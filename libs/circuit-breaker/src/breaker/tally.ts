import type { Result } from '../circuit/ticket.js';
import type { Totals } from './snapshot.js';

type RareTotals = Omit<Totals, 'successes' | 'failures' | 'rejected'>;

const NONE: RareTotals = { ignored: 0, timeouts: 0, retries: 0, fallbacks: 0, opens: 0 };

/** A circuit's counts. Those of a key or a target also add to their breaker's. */
export class Tally {
  successes = 0;
  failures = 0;
  rejected = 0;
  inFlight = 0;
  /** Made on first use, which keeps a quiet key small. */
  private rare: RareTotals | undefined = undefined;

  constructor(private readonly parent: Tally | undefined) {}

  add(total: 'rejected' | keyof RareTotals): void {
    if (total === 'rejected') this.rejected++;
    else (this.rare ??= { ...NONE })[total]++;
    this.parent?.add(total);
  }

  addInFlight(change: number): void {
    this.inFlight += change;
    this.parent?.addInFlight(change);
  }

  addResult(result: Result): void {
    if (result === 'ignore') return this.add('ignored');
    if (result === 'timeout') this.add('timeouts');
    this.addVerdict(result === 'success');
  }

  totals(): Totals {
    const { successes, failures, rejected } = this;
    const { ignored, timeouts, retries, fallbacks, opens } = this.rare ?? NONE;
    return { successes, failures, ignored, timeouts, rejected, retries, fallbacks, opens };
  }

  private addVerdict(isSuccess: boolean): void {
    if (isSuccess) this.successes++;
    else this.failures++;
    this.parent?.addVerdict(isSuccess);
  }
}
