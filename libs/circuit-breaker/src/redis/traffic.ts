import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { CallKind } from '../circuit/evidence/call-kind.js';
import type { RedisClock } from './clock.js';
import { CALLER_TIMEOUT_MS, TICK_MS, type Counts } from './protocol.js';

/** Follows a circuit's traffic by sampling its totals, so that sharing adds no work to a successful call. */
export class Traffic {
  /** The number of failures since the last success. */
  streak = 0;
  /** The latest failure was an error that nobody recognised. */
  isLastFailureUnknown = false;
  /** The streak is all of one kind, and another was well at its latest failure. Kinds stay local, so it has no vote. */
  isOfOneKind = false;
  private streakKind: CallKind | undefined = undefined;
  private streakAt = 0;
  // The circuit's totals at the last sample.
  private offered = 0;
  private successes = 0;
  private latencySumMs = 0;
  private sampledAt: number;
  private hasOwnCall = false;
  private calledAt = -Infinity;
  private lastGapMs = 0;
  private gapMs = 0;
  // The last success came between these two times.
  private succeededAfter: number | undefined = undefined;
  private succeededBefore = -Infinity;

  constructor(
    private readonly circuit: CircuitEntry,
    now: number,
  ) {
    this.sampledAt = now;
    // Earlier successes may be of any age, so they do not count as recent.
    this.successes = circuit.counts.successes;
  }

  /** Returns whether calls were offered to the circuit since the last sample. */
  sample(now: number): boolean {
    const { counts, window, core } = this.circuit;
    const { successes, failures, ignored, rejected } = counts.totals();
    const calls = successes + failures + ignored + rejected + counts.inFlight - this.offered;
    // A breaker's totals include those of its keys, so its window must show that the calls were its own.
    const areOwnCalls =
      this.circuit !== core.root || core.keys === undefined || window.latencySumMs > this.latencySumMs;
    const wasCalled = this.hasOwnCall || (calls > 0 && areOwnCalls);
    if (wasCalled) {
      const gapMs = this.calledAt === -Infinity ? 0 : (now - this.calledAt) / Math.max(1, calls);
      // Take the shorter of two gaps, so that a burst after a pause is not mistaken for slow, steady traffic.
      this.gapMs = Math.min(gapMs, this.lastGapMs);
      this.lastGapMs = gapMs;
      this.calledAt = now;
    }
    this.sampleSuccesses(now);
    this.offered += calls;
    this.latencySumMs = window.latencySumMs;
    this.hasOwnCall = false;
    this.sampledAt = now;
    return wasCalled;
  }

  /** Records that a call came to this circuit itself, and not to one of its keys. */
  recordCall(): void {
    this.hasOwnCall = true;
  }

  /** `kind` is `undefined` for a failure that counts for all kinds. */
  recordFailure(kind: CallKind | undefined, now: number): void {
    this.sampleSuccesses(now);
    if (this.streak++ === 0) [this.streakAt, this.streakKind] = [now, kind];
    else if (kind !== this.streakKind) this.streakKind = undefined;
    this.isOfOneKind = this.streakKind !== undefined && this.circuit.kinds.isAnotherWell(this.streakKind, now);
  }

  clearStreak(): void {
    this.streak = 0;
    this.isOfOneKind = false;
  }

  isCalling(now: number): boolean {
    return now - this.calledAt < CALLER_TIMEOUT_MS;
  }

  /** The usual time between calls, or `undefined` once the next call is long overdue. */
  expectedGapMs(now: number): number | undefined {
    return now - this.calledAt < Math.max(1.5 * TICK_MS, 3 * this.gapMs) ? Math.round(this.gapMs) : undefined;
  }

  counts(clock: RedisClock, now: number): Counts {
    const { window } = this.circuit;
    window.advance(now);
    const { calls, failures, slowCalls } = window;
    return {
      calls,
      failures,
      slowCalls,
      latencySumMs: Math.max(0, window.latencySumMs),
      perSecond: window.callsPerSecond(now),
      // Report no streak just after a success: on a busy instance it would end before the others read it.
      streak: this.isOfOneKind || now - this.succeededBefore < TICK_MS / 2 ? 0 : this.streak,
      streakAt: clock.toRedis(this.streakAt),
      succeededAt: this.succeededAfter === undefined ? 0 : clock.toRedis(this.succeededAfter),
    };
  }

  private sampleSuccesses(now: number): void {
    const { successes } = this.circuit.counts;
    if (successes === this.successes) return;
    this.successes = successes;
    this.succeededAfter = this.sampledAt;
    this.succeededBefore = now;
    this.clearStreak();
  }
}
