import type { CircuitEntry } from '../breaker/circuit-entry.js';

/** An attempt of another call, inside which a call runs. */
interface OuterAttempt {
  readonly cancellation: { readonly outcome: unknown };
  readonly call: { readonly history: AttemptHistory | undefined };
}

/** What the attempts of one call with `retry` or `hedge` have done so far. */
export class AttemptHistory {
  /** Attempts that have begun. */
  count = 1;
  /** The circuits on which their work has started. */
  readonly tried: CircuitEntry[] = [];
  /** The number of the attempt in which a call with `idempotent: false` has started. */
  committedAttempt: number | undefined = undefined;
  /** A hedged attempt has given the call its outcome, while others were still running. */
  hasWinner = false;
  private commits = 0;
  private inner: Set<AttemptHistory> | undefined = undefined;

  /** The attempts around the call that may be repeated themselves. One that was over before the call began is not among them. */
  readonly outerAttempts: readonly OuterAttempt[];

  constructor(around: readonly OuterAttempt[]) {
    this.outerAttempts =
      around.length === 0 ? around : around.filter((outer) => outer.call.history && !outer.cancellation.outcome);
  }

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
    if (this.committedAttempt !== undefined) return this.committedAttempt === attempt;
    return !isGivenUp || (attempt === this.count && !this.hasWinner);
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
