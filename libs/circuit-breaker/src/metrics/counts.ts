import type { Totals, Trial } from './snapshot.js';

const ZEROS: Totals = {
  successes: 0,
  clientErrors: 0,
  failures: 0,
  ignored: 0,
  timeouts: 0,
  rejected: 0,
  retries: 0,
  fallbacks: 0,
  opens: 0,
};

const NO_TRIAL: Trial = { wouldRefuse: 0, wouldRefuseButSucceeded: 0, wouldHold: 0, wouldTimeOut: 0 };

/** A circuit's counts. Those of a key or a target also add to their breaker's. */
export class Counts {
  successes = 0;
  inFlight = 0;
  /** The attempts in flight that are streams past their first value. */
  flowing = 0;
  queued = 0;
  /** Made on first use, which keeps a quiet key small. */
  private others: Totals | undefined = undefined;
  private trialCounts: Trial | undefined = undefined;

  constructor(private readonly parent: Counts | undefined) {}

  get failures(): number {
    return this.others?.failures ?? 0;
  }

  get ignored(): number {
    return this.others?.ignored ?? 0;
  }

  get rejected(): number {
    return this.others?.rejected ?? 0;
  }

  addSuccess(): void {
    this.successes++;
    this.parent?.addSuccess();
  }

  add(total: Exclude<keyof Totals, 'successes'>): void {
    (this.others ??= { ...ZEROS })[total]++;
    this.parent?.add(total);
  }

  addToTrial(count: keyof Trial): void {
    (this.trialCounts ??= { ...NO_TRIAL })[count]++;
    this.parent?.addToTrial(count);
  }

  trial(): Trial {
    return { ...(this.trialCounts ?? NO_TRIAL) };
  }

  addInFlight(change: number): void {
    this.inFlight += change;
    this.parent?.addInFlight(change);
  }

  addFlowing(change: number): void {
    this.flowing += change;
    this.parent?.addFlowing(change);
  }

  addQueued(change: number): void {
    this.queued += change;
    this.parent?.addQueued(change);
  }

  totals(): Totals {
    return { ...(this.others ?? ZEROS), successes: this.successes };
  }
}
