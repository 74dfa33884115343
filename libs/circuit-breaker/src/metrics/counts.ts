import type { Result } from '../circuit/permit.js';
import type { Totals } from './snapshot.js';

type RareTotals = Omit<Totals, 'successes' | 'failures' | 'rejected'>;

/** A circuit's counts. Those of a key or a target also add to their breaker's. */
export class Counts implements Totals {
  successes = 0;
  failures = 0;
  rejected = 0;
  inFlight = 0;
  /** Made on first use, which keeps a quiet key small. */
  private rare: RareTotals | undefined = undefined;

  constructor(private readonly parent: Counts | undefined) {}

  get ignored(): number {
    return this.rare?.ignored ?? 0;
  }

  get timeouts(): number {
    return this.rare?.timeouts ?? 0;
  }

  get retries(): number {
    return this.rare?.retries ?? 0;
  }

  get fallbacks(): number {
    return this.rare?.fallbacks ?? 0;
  }

  get opens(): number {
    return this.rare?.opens ?? 0;
  }

  add(total: 'rejected' | keyof RareTotals): void {
    if (total === 'rejected') this.rejected++;
    else (this.rare ??= { ignored: 0, timeouts: 0, retries: 0, fallbacks: 0, opens: 0 })[total]++;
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
    const { successes, failures, ignored, timeouts, rejected, retries, fallbacks, opens } = this;
    return { successes, failures, ignored, timeouts, rejected, retries, fallbacks, opens };
  }

  private addVerdict(isSuccess: boolean): void {
    if (isSuccess) this.successes++;
    else this.failures++;
    this.parent?.addVerdict(isSuccess);
  }
}
