import type { CountedKind, Permit, Trip } from '../permit.js';
import { lateMsOf } from '../queue-detector.js';
import { ConcurrencyLimit } from './concurrency-limit.js';
import type { Admission, Recovery } from './recovery.js';

/** Failures must outnumber successes by this many to end the slow start, and by three times that to reopen. */
const STRAINED_EXCESS = 3;
/** A failure takes a step off the limit: a tenth, or one call if that is less. */
const FEWEST_STEPS = 10;
/** An answer adds this much of a step, so the limit settles where about so many more calls fail than usual. */
const GROWTH = 0.06;
/** An answer that has queued takes this much of a step off. */
const LATE_CUT = 0.2;
/** If the limit has fallen to this share and things are no better, load is not the cause. */
const FUTILE_SHARE = 1 / 3;
/** A higher failure rate is always treated as overload. */
const OVERLOAD_FAILURE_RATE = 0.4;

/** The circuit closes after this many answers and this long with no call held back, or after `IDLE_MS` with fewer. */
const CALM_ANSWERS = 12;
const CALM_MS = 2000;
const IDLE_MS = 30_000;

/** How long a call may wait for a slot until the dependency is seen to be at its limit, or three latencies. */
const WAIT_MS = 5000;

/** Calls in the running share that `admission` reports. */
const SHARE_OF = 50;

/** What calls have shown since the limit was last at its highest. */
interface Cuts {
  readonly fromLimit: number;
  calls: number;
  failures: number;
  worstLatencyMs: number;
}

/**
 * Limits the calls in flight, as TCP limits packets. In slow start the limit doubles with each round trip. Once errors
 * or a queue show congestion it moves by AIMD: a little up with each answer, and down with each failure or late answer.
 */
export class AdaptiveRecovery implements Recovery {
  private readonly slots: ConcurrencyLimit;
  /** Set during congestion. Without it, the limit is in slow start. */
  private cuts: Cuts | undefined = undefined;
  /** Failures that successes have not made up for. */
  private excess = 0;
  private congestedAt = -Infinity;
  private answersSinceCongestion = 0;
  private calmSince: number;
  private calmAnswers = 0;
  private hadOverlap = false;
  private isRefusing = false;
  private offered = 0;
  private share = 1;

  constructor(
    limit: number,
    latencyMs: number,
    /** The failure rate that is not caused by load. */
    private errorFloor: number,
    now: number,
  ) {
    this.slots = new ConcurrencyLimit(limit, latencyMs, now);
    this.calmSince = now;
  }

  admit(permit: Permit, now: number): boolean {
    this.hadOverlap ||= this.slots.inFlight(now) > 0;
    const isAdmitted = this.slots.take(permit, this.cuts !== undefined, now);
    if (isAdmitted) this.noteOffer(1);
    else this.endCalm(now);
    return isAdmitted;
  }

  record(permit: Permit, kind: CountedKind, now: number): Trip | undefined {
    const { slots } = this;
    slots.giveBack(permit, kind === 'success');
    // An unknown error may be bad input. If nothing else comes, the trip strategy opens the circuit.
    const isFailure = kind === 'failure' || kind === 'timeout';
    if (isFailure ? permit.isRepeat : !permit.hasFinished) return undefined;
    if (kind === 'success' || isFailure) this.excess = Math.max(0, this.excess + (isFailure ? 1 : -1));
    if (!isFailure && kind !== 'unknown-error') this.calmAnswers++;

    // Errors overtake the answers that are still to come, so calls in flight raise the bar.
    const strained = Math.floor(STRAINED_EXCESS + (0.3 + 2 * this.errorFloor) * slots.inFlight(now));
    const threshold = 3 * strained;
    if (isFailure && this.excess >= threshold) return { rule: 'recoveryFailures', value: this.excess, threshold };

    if (this.cuts !== undefined) this.adjust(this.cuts, permit, isFailure, now);
    else if (!isFailure) slots.limit += this.isLimitInUse(now) ? 1 : 0;
    else if (this.excess >= strained) {
      this.isRefusing = true;
      this.noteQueue(now);
    }
    return undefined;
  }

  noteQueue(now: number): void {
    if (this.cuts !== undefined) return;
    this.slots.limit = this.slots.used;
    this.startCuts();
    this.noteCongestion(now);
    this.endCalm(now);
  }

  noteRefusal(): void {
    this.isRefusing = true;
    this.noteOffer(0);
  }

  maxWaitMs(): number {
    return this.isRefusing && this.cuts !== undefined ? 0 : Math.max(WAIT_MS, 3 * this.slots.latencyMs);
  }

  nextSlotMs(now: number): number {
    const waitMs = this.slots.pacedWaitMs(now);
    return waitMs > 0 ? waitMs : Infinity;
  }

  isOver(now: number): boolean {
    const calmMs = now - this.calmSince;
    if (this.calmAnswers < CALM_ANSWERS) return calmMs >= IDLE_MS && this.excess === 0;
    if (this.congestedAt > -Infinity) return calmMs >= 2 * this.spellMs();
    // A caller that waits for each answer builds no queue, so more time would show nothing new.
    return !this.hadOverlap || calmMs >= CALM_MS;
  }

  admission(): Admission {
    return { share: this.share, limit: Number(this.slots.limit.toPrecision(3)) };
  }

  private adjust(cuts: Cuts, permit: Permit, isFailure: boolean, now: number): void {
    const { slots } = this;
    const isLate = !isFailure && permit.latencyMs! > lateMsOf(permit);
    const growth = this.isLimitInUse(now) ? GROWTH + (1.3 * this.errorFloor) / (1 - this.errorFloor) : 0;
    slots.limit *= Math.exp((isFailure ? -1 : isLate ? -LATE_CUT : growth) / Math.max(FEWEST_STEPS, slots.limit));
    cuts.calls++;
    if (isFailure) cuts.failures++;
    cuts.worstLatencyMs = Math.max(cuts.worstLatencyMs, slots.latencyMs);
    if (isFailure || isLate) this.noteCongestion(now);
    else this.answersSinceCongestion++;

    if (slots.limit < FUTILE_SHARE * cuts.fromLimit) {
      const failureRate = cuts.failures / cuts.calls;
      if (failureRate >= OVERLOAD_FAILURE_RATE || slots.latencyMs < 0.7 * cuts.worstLatencyMs) return this.startCuts();
      this.errorFloor = Math.max(this.errorFloor, failureRate);
      if (isLate) permit.baseline!.accept(now);
      this.startSlowly();
    } else if (this.answersSinceCongestion >= 3 && now - this.congestedAt >= this.spellMs()) {
      this.startSlowly();
    } else if (slots.limit > cuts.fromLimit) {
      this.startCuts();
    }
  }

  private startCuts(): void {
    this.cuts = { fromLimit: this.slots.limit, calls: 0, failures: 0, worstLatencyMs: 0 };
  }

  private startSlowly(): void {
    this.slots.limit = Math.max(1, this.slots.limit);
    this.cuts = undefined;
    this.excess = 0;
  }

  /** A limit that is far above the load has not been put to the test, so it must not grow. */
  private isLimitInUse(now: number): boolean {
    return this.slots.limit < 3 * (this.slots.inFlight(now) + 1) || this.calmAnswers <= this.slots.limit;
  }

  /** Long enough for a queue to show. */
  private spellMs(): number {
    return Math.max(CALM_MS, 3 * this.slots.latencyMs);
  }

  private noteOffer(admitted: 0 | 1): void {
    this.share += (admitted - this.share) / Math.min(++this.offered, SHARE_OF);
  }

  private noteCongestion(now: number): void {
    this.congestedAt = now;
    this.answersSinceCongestion = 0;
  }

  private endCalm(now: number): void {
    this.calmSince = now;
    this.calmAnswers = 0;
  }
}
