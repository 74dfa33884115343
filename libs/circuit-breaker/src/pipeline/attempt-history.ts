import type { CircuitEntry } from '../breaker/circuit-entry.js';

/** What the attempts of one call with `retry` or `hedge` have done so far. */
export class AttemptHistory {
  /** Attempts that have begun. */
  count = 1;
  /** The circuits on which their work has started. */
  readonly tried: CircuitEntry[] = [];
  /** The number of the attempt in which a call with `idempotent: false` has started. */
  committedAttempt: number | undefined = undefined;
  private commits = 0;
  private inner: Set<AttemptHistory> | undefined = undefined;

  /** The calls inside the attempts that have retried without success. */
  get retriedInside(): Set<AttemptHistory> {
    return (this.inner ??= new Set());
  }

  /** Another attempt would multiply the retries of an inner call, or repeat what must happen only once. */
  get forbidsAnother(): boolean {
    return Boolean(this.inner?.size) || this.committedAttempt !== undefined;
  }

  /** Only one attempt may do what must happen once, and not one that was given up and replaced. */
  mayCommit(attempt: number, isGivenUp: boolean): boolean {
    return this.committedAttempt === undefined ? !isGivenUp || this.count === 1 : this.committedAttempt === attempt;
  }

  commit(attempt: number): void {
    this.commits++;
    this.committedAttempt = attempt;
  }

  /** Takes one commit back, because its work provably did nothing. */
  uncommit(): void {
    if (--this.commits === 0) this.committedAttempt = undefined;
  }
}
