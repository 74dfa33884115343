import type { CircuitState } from '../errors/circuit-state.js';
import type { RefusalReason, RetryReason } from './events.js';

/** Hears of one breaker's attempts, in the caller's async context. Calls run through it, so it must not throw. */
export interface Tap {
  timed(latencyMs: number): void;
  refused?(reason: RefusalReason): void;
  retried?(reason: RetryReason, attempt: number): void;
  timedOut?(): void;
  /** An attempt waited for the circuit, the bulkhead or the rate limit. */
  waited?(ms: number): void;
  /** `failure` is what the fallback answers for. */
  fellBack?(failure: unknown): void;
}

/** What metrics need of a breaker beyond its tally. Unlike `events$`, it builds no object for a call. */
export class Meter {
  readonly refusals: Partial<Record<RefusalReason, number>> = {};
  readonly retries: Partial<Record<RetryReason, number>> = {};
  readonly transitions: Partial<Record<CircuitState, number>> = {};
  private taps: readonly Tap[] | undefined = undefined;

  addTap(tap: Tap): void {
    this.taps = [...(this.taps ?? []), tap];
  }

  removeTap(tap: Tap): void {
    this.taps = this.taps?.filter((other) => other !== tap);
  }

  timed(latencyMs: number): void {
    if (this.taps !== undefined) for (const tap of this.taps) tap.timed(latencyMs);
  }

  refused(reason: RefusalReason): void {
    this.refusals[reason] = (this.refusals[reason] ?? 0) + 1;
    if (this.taps !== undefined) for (const tap of this.taps) tap.refused?.(reason);
  }

  retried(reason: RetryReason, attempt: number): void {
    this.retries[reason] = (this.retries[reason] ?? 0) + 1;
    if (this.taps !== undefined) for (const tap of this.taps) tap.retried?.(reason, attempt);
  }

  timedOut(): void {
    if (this.taps !== undefined) for (const tap of this.taps) tap.timedOut?.();
  }

  waited(ms: number): void {
    if (this.taps !== undefined) for (const tap of this.taps) tap.waited?.(ms);
  }

  fellBack(failure: unknown): void {
    if (this.taps !== undefined) for (const tap of this.taps) tap.fellBack?.(failure);
  }

  changed(to: CircuitState): void {
    this.transitions[to] = (this.transitions[to] ?? 0) + 1;
  }
}
