import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { RedisClock } from './clock.js';
import { CALLING_MS, TICK_MS, type Counts } from './protocol.js';

/** A circuit's traffic, learnt by looking at its totals now and then, so that a successful call does nothing for it. */
export class Traffic {
  /** Failures since the last success. */
  streak = 0;
  private offered = 0;
  private successes = 0;
  private latencySumMs = 0;
  private isOwnCallSeen = false;
  private lookedAt: number;
  private calledAt = -Infinity;
  private lastGapMs = 0;
  private gapMs = 0;
  /** The last success came between these two times. */
  private succeededAfter: number | undefined = undefined;
  private succeededBefore = -Infinity;
  private streakAt = 0;

  constructor(
    private readonly circuit: CircuitEntry,
    now: number,
  ) {
    this.lookedAt = now;
    // Earlier successes may be of any age.
    this.successes = circuit.counts.successes;
  }

  /** Whether calls were offered since the last look. */
  look(now: number): boolean {
    const { counts, window, core } = this.circuit;
    const { successes, failures, ignored, rejected } = counts.totals();
    const calls = successes + failures + ignored + rejected + counts.inFlight - this.offered;
    // A breaker's totals include its keys', so there it takes more to show that its own circuit is in use.
    const isOwn =
      this.circuit !== core.root ||
      core.keys === undefined ||
      this.isOwnCallSeen ||
      window.latencySumMs > this.latencySumMs;
    const isCalled = isOwn && (calls > 0 || this.isOwnCallSeen);
    if (isCalled) {
      const gapMs = this.calledAt === -Infinity ? 0 : (now - this.calledAt) / Math.max(1, calls);
      // The shorter of two gaps, so that a burst after a pause is not taken for slow, steady traffic.
      this.gapMs = Math.min(gapMs, this.lastGapMs);
      this.lastGapMs = gapMs;
      this.calledAt = now;
    }
    this.noteSuccesses(now);
    this.offered += calls;
    this.latencySumMs = window.latencySumMs;
    this.isOwnCallSeen = false;
    this.lookedAt = now;
    return isCalled;
  }

  /** A call came to this very circuit. */
  noteCall(): void {
    this.isOwnCallSeen = true;
  }

  noteFailure(now: number): void {
    this.noteSuccesses(now);
    if (this.streak++ === 0) this.streakAt = now;
  }

  restart(): void {
    this.streak = 0;
  }

  isCalling(now: number): boolean {
    return now - this.calledAt < CALLING_MS;
  }

  /** The usual time between calls, as long as another call is to be expected. */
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
      // A busy instance's streak would be over before the others heard of it.
      streak: now - this.succeededBefore < TICK_MS / 2 ? 0 : this.streak,
      streakAt: clock.toRedis(this.streakAt),
      succeededAt: this.succeededAfter === undefined ? 0 : clock.toRedis(this.succeededAfter),
    };
  }

  private noteSuccesses(now: number): void {
    const { successes } = this.circuit.counts;
    if (successes === this.successes) return;
    this.successes = successes;
    this.succeededAfter = this.lookedAt;
    this.succeededBefore = now;
    this.streak = 0;
  }
}
