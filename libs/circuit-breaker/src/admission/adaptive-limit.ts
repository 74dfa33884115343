import { lateMsOf, type Sample } from '../circuit/evidence/sample.js';
import type { Admission, Limit } from '../circuit/limit.js';
import type { Outage } from '../circuit/outage.js';
import type { Decision, Permit, Trip } from '../circuit/permit.js';
import { LATENCY, LIMIT } from '../circuit/tuning.js';
import { Cut } from './cut.js';
import { PacedSlots } from './paced-slots.js';

/**
 * Limits the calls in flight, as TCP limits packets. In slow start the limit doubles with each round trip. Late answers
 * are only a suspicion, which a cut puts to the test. Once load is known to be the cause, the limit moves by AIMD, and
 * only then is a call refused.
 */
export class AdaptiveLimit implements Limit {
  isShedding = false;
  private readonly slots: PacedSlots;
  private phase: 'slow-start' | 'test' | 'aimd' = 'slow-start';
  /** The latest cut. It is kept through a slow start, or the limit could sink step by step with no cut reviewed. */
  private cut: Cut | undefined = undefined;
  /** The failure rate that load does not cause. */
  private errorFloor: number;
  /** Failures that successes have not made up for. */
  private excess = 0;
  private lateInARow = 0;
  private congestedAt = -Infinity;
  private failedAt = -Infinity;
  private calmSince: number;
  private calmAnswers = 0;
  private isLifted = false;
  private readonly isForQueue: boolean;

  /** Most outages end at full strength, so it starts at the usual load. Against a `queue` it starts with a cut. */
  constructor(
    outage: Outage,
    usualMs: number,
    queue: readonly Permit[] | undefined,
    private readonly mayWait: boolean,
    now: number,
  ) {
    const callsPerMs = 1 / Math.max(0.1, outage.gapMs(now)) / 2 ** outage.recoveries;
    this.slots = new PacedSlots(Math.max(LIMIT.first, callsPerMs * usualMs), 2 * usualMs + LATENCY.marginMs, now);
    this.errorFloor = outage.usualFailureRate;
    this.calmSince = now;
    this.isForQueue = queue !== undefined;
    if (queue === undefined) return;
    for (const permit of queue) this.slots.take(permit, false, now);
    this.startTest(now);
  }

  current(): Partial<Admission> {
    return { limit: Number(this.slots.limit.toPrecision(3)) };
  }

  admit(permit: Permit, now: number, isLastChance: boolean): Decision {
    const { slots, isProven } = this;
    // While nothing has failed, a call with no time limit loses nothing in a queue.
    if (permit.limitMs === Infinity && this.isForQueue && this.failedAt < 0) return 'pass';
    // Slow calls must not shut out a kind whose answers would raise the limit.
    const hasRoom = slots.hasRoom(isProven, now) || (!isProven && permit.kind.inFlight === 0 && this.mayWait);
    if (!hasRoom) {
      this.endCalm(now);
      if (this.mayWait && !isLastChance) return 'hold';
      if (isProven || !this.mayWait) return ((this.isShedding = true), 'refuse');
    }
    slots.take(permit, isProven, now);
    if (this.phase === 'test' && hasRoom) this.cut!.watch(permit);
    return 'pass';
  }

  onSample(sample: Sample, isOwn: boolean, now: number): Trip | undefined {
    if (!this.slots.giveBack(sample) && !isOwn) return undefined;
    const { outcome, kind } = sample;
    // An unknown error may be bad input. If no call succeeds, the trip opens the circuit.
    const hasFailed = (outcome === 'failure' || outcome === 'timeout') && !sample.isRepeat;
    const isLate = outcome === 'success' && sample.latencyMs > lateMsOf(kind, sample.limitMs);
    this.cut?.add(sample, hasFailed, isLate, this.slots.latencyMs);
    if (hasFailed) return this.onFailure(sample, now);
    if (outcome === 'success' || (outcome === 'ignore' && sample.hasFinished)) this.onAnswer(sample, isLate, now);
    return undefined;
  }

  isSettled(now: number): boolean {
    const calmMs = now - this.calmSince;
    if (this.isLifted) return true;
    if (this.calmAnswers < LIMIT.calmAnswers) return Math.min(calmMs, now - this.failedAt) >= LIMIT.idleMs;
    if (this.isProven) return calmMs >= 2 * this.settlingMs;
    // A caller that waits for each answer builds no queue, so more time would show nothing new.
    return !this.slots.hadOverlap || calmMs >= LIMIT.calmMs;
  }

  nextSlotMs(now: number): number {
    const waitMs = this.slots.pacedWaitMs(now);
    return waitMs > 0 ? waitMs : Infinity;
  }

  /** Whether the dependency is known to have been at its limit. */
  private get isProven(): boolean {
    return this.congestedAt > -Infinity;
  }

  /** Long enough for a queue to show. */
  private get settlingMs(): number {
    return Math.max(LIMIT.calmMs, 2 * this.slots.latencyMs);
  }

  private onFailure(sample: Sample, now: number): Trip | undefined {
    // Errors overtake the answers that are still to come, so calls in flight raise the bar.
    const congestion = Math.floor(LIMIT.congestion + (0.3 + 2 * this.errorFloor) * this.slots.inFlight(now));
    const threshold = LIMIT.congestion * congestion;
    this.failedAt = now;
    if (++this.excess >= threshold) return { rule: 'recoveryFailures', value: this.excess, threshold };
    if (this.phase === 'aimd') this.adjust(LIMIT.onFailure, sample, now);
    else if (this.excess >= congestion) this.startAimd(now);
    return undefined;
  }

  private onAnswer(sample: Sample, isLate: boolean, now: number): void {
    this.lateInARow = isLate ? this.lateInARow + 1 : 0;
    this.excess = Math.max(0, this.excess - 1);
    this.calmAnswers++;
    if (this.phase === 'test') return this.judgeTest(this.cut!, sample, now);
    if (isLate && this.lateInARow < LIMIT.congestion) return;
    if (this.phase === 'aimd') {
      // Answers also make up, twice over, for the errors that load does not cause.
      const growth = this.isInUse(now) ? LIMIT.onTimely + (2 * this.errorFloor) / (1 - this.errorFloor) : 0;
      this.adjust(isLate ? LIMIT.onLate : growth, sample, now);
    } else if (!isLate) {
      if (this.isInUse(now)) this.slots.limit += this.isProven ? LIMIT.gentleStart : 1;
    } else if (this.isProven || (this.cut !== undefined && sample.wasHeld)) {
      // The latency has followed the load both down and up.
      this.startAimd(now);
    } else if (this.slots.inFlight(now) >= LIMIT.first) this.startTest(now);
  }

  private startTest(now: number): void {
    const { slots } = this;
    this.phase = 'test';
    this.cut = new Cut(slots.inFlight(now), now);
    slots.limit = Math.max(1, slots.inFlight(now) * LIMIT.cutShare);
    this.endCalm(now);
  }

  private judgeTest(cut: Cut, sample: Sample, now: number): void {
    const result = cut.testResult(this.slots.limit);
    if (result === 'timely') this.phase = 'slow-start';
    else if (result === 'faster') this.startTest(now);
    else if (result === 'no help') this.lift(sample, now);
  }

  private startAimd(now: number): void {
    const { slots } = this;
    slots.limit = Math.min(slots.limit, slots.usedAt(now));
    if (!this.isProven || this.cut === undefined || slots.limit >= this.cut.fromLimit)
      this.cut = new Cut(slots.limit, now);
    this.phase = 'aimd';
    this.congestedAt = now;
    this.endCalm(now);
  }

  private adjust(steps: number, sample: Sample, now: number): void {
    const [slots, cut] = [this.slots, this.cut!];
    slots.limit *= Math.exp(steps / Math.max(LIMIT.steps, slots.limit));
    if (steps < 0) {
      this.congestedAt = now;
      if (slots.limit < cut.fromLimit * LIMIT.cutShare && cut.showsIn(sample)) this.review(cut, sample, now);
    } else if (now - this.congestedAt >= this.settlingMs && !sample.isRepeat) this.startSlowly();
    else if (slots.limit > cut.fromLimit) this.cut = new Cut(slots.limit, now);
  }

  /** The limit has fallen far. If that has not helped, load is not the cause, and things are as they will be. */
  private review(cut: Cut, sample: Sample, now: number): void {
    if (cut.failureRate >= LIMIT.overloadRate || cut.hasLowered(this.slots.latencyMs)) {
      this.cut = new Cut(this.slots.limit, now);
    } else if (sample.outcome === 'success') {
      this.lift(sample, now);
    } else {
      this.errorFloor = Math.max(this.errorFloor, cut.failureRate);
      this.cut = undefined;
      this.startSlowly();
    }
  }

  private startSlowly(): void {
    this.phase = 'slow-start';
    this.slots.limit = Math.max(1, this.slots.limit);
    this.excess = this.lateInARow = 0;
  }

  private lift({ kind }: Sample, now: number): void {
    kind.latency.acceptPresent(now);
    this.isLifted = true;
  }

  /** A limit that is far above the load has not been put to the test, so it must not grow. */
  private isInUse(now: number): boolean {
    const { slots } = this;
    const load = Math.max(slots.inFlight(now), slots.usedAt(now));
    return slots.limit * LIMIT.cutShare < load || this.calmAnswers <= slots.limit;
  }

  private endCalm(now: number): void {
    this.calmSince = now;
    this.calmAnswers = 0;
  }
}
