import { clamp } from 'es-toolkit';
import type { CallKind } from '../circuit/evidence/call-kind.js';
import { isQueue, lateMsOf, type Sample } from '../circuit/evidence/sample.js';
import type { Admission, Limit } from '../circuit/limit.js';
import type { Outage } from '../circuit/outage.js';
import type { Decision, Permit, Trip } from '../circuit/permit.js';
import { LIMIT } from '../circuit/tuning.js';
import { Cut } from './cut.js';
import { PacedSlots } from './paced-slots.js';
import { Throughput } from './throughput.js';

/** The results since the limit was last at its highest. */
class Descent {
  calls = 0;
  failures = 0;

  constructor(readonly fromLimit: number) {}
}

/**
 * Limits the calls in flight, as TCP limits packets. It starts slowly, and doubles with each round trip. Failures move it
 * by AIMD. Late answers are only a suspicion, which a cut puts to the test. No call is refused until failures show that
 * the dependency is at its limit, or a cut has helped and it has so many calls that the next could not be answered in time.
 */
export class AdaptiveLimit implements Limit {
  isShedding = false;
  private readonly slots: PacedSlots;
  /** The kinds whose answers have been late. Against a queue only they are limited, and those that have failed. */
  private readonly lateKinds = new Map<CallKind, Throughput>();
  private readonly failedKinds = new Set<CallKind>();
  private readonly limitsAll: boolean;
  /** Set while late answers are being tested, and during AIMD. With neither, the limit is in slow start. */
  private cut: Cut | undefined = undefined;
  private descent: Descent | undefined = undefined;
  private hasCutHelped = false;
  private vainCuts = 0;
  /** What an answer adds to the limit in slow start. */
  private growth = 1;
  /** The dependency is known to have been at its limit. */
  private isProven = false;
  private isLifted = false;
  /** The failure rate that load does not cause. */
  private errorFloor: number;
  /** Failures that successes have not made up for. */
  private excess = 0;
  private lateInARow = 0;
  private failedAt = -Infinity;
  private calmSince: number;
  private calmAnswers = 0;

  /** Most outages end at full strength, so it starts at the usual load. Against a `queue` it starts with a cut. */
  constructor(
    outage: Outage,
    usualMs: number,
    queue: readonly Permit[] | undefined,
    private readonly mayWait: boolean,
    now: number,
  ) {
    const callsPerMs = 1 / Math.max(0.1, outage.gapMs(now)) / 2 ** outage.recoveries;
    this.slots = new PacedSlots(Math.max(LIMIT.first, callsPerMs * usualMs), usualMs, now);
    this.errorFloor = outage.usualFailureRate;
    this.calmSince = now;
    this.limitsAll = queue === undefined;
    // Late answers gave way to timeouts, which is proof enough.
    this.isProven = outage.wasOverloaded;
    if (this.isProven) [this.slots.limit, this.growth] = [Math.max(1, (callsPerMs * usualMs) / 2), LIMIT.gentleStart];
    if (queue === undefined) return;
    for (const permit of queue) this.slots.take(permit, false, now);
    this.slots.limit = queue.length;
    for (const { kind } of queue) this.lateKinds.set(kind, new Throughput(kind, now));
    this.startCut(now);
  }

  current(): Partial<Admission> {
    return { limit: Number(this.slots.limit.toPrecision(3)) };
  }

  admit(permit: Permit, now: number, isLastChance: boolean): Decision {
    const { slots, isProven } = this;
    if (!this.isLimited(permit)) return 'pass';
    // Slow calls must not shut out a kind whose answers would raise the limit.
    const hasRoom = slots.hasRoom(isProven, now) || (!isProven && permit.kind.inFlight === 0 && this.mayWait);
    if (!hasRoom) {
      this.endCalm(now);
      if (this.mayWait && !isLastChance) return 'hold';
      const isFull = this.lateKinds.get(permit.kind)?.leavesNoTime(permit.limitMs) ?? false;
      this.isProven ||= isFull && this.hasCutHelped;
      this.isShedding = this.isProven || !this.mayWait;
      if (this.isShedding) return 'refuse';
    }
    slots.take(permit, isProven, now);
    this.cut?.watch(permit, hasRoom);
    return 'pass';
  }

  onSample(sample: Sample, isOwn: boolean, now: number): Trip | undefined {
    if (!this.slots.giveBack(sample) && !isOwn) return undefined;
    const { outcome, kind } = sample;
    const isLate = outcome === 'success' && sample.latencyMs > lateMsOf(kind, sample.limitMs);
    if (isLate && !this.lateKinds.has(kind)) this.lateKinds.set(kind, new Throughput(kind, now));
    if (outcome === 'success') this.lateKinds.get(kind)?.noteAnswer(sample, now);
    this.isProven ||= outcome === 'timeout' && this.lateKinds.has(kind);
    this.judgeCut(sample, isLate, now);
    // An unknown error may be bad input. If no call succeeds, the trip opens the circuit.
    if (outcome === 'failure' || outcome === 'timeout') return sample.isRepeat ? undefined : this.onFailure(kind, now);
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

  /** Long enough for a queue to show. */
  private get settlingMs(): number {
    return Math.max(LIMIT.calmMs, 2 * this.slots.latencyMs);
  }

  private isLimited({ kind, limitMs }: Sample): boolean {
    return this.limitsAll || this.failedKinds.has(kind) || (limitMs < Infinity && this.lateKinds.has(kind));
  }

  private onFailure(kind: CallKind, now: number): Trip | undefined {
    const { slots } = this;
    this.failedKinds.add(kind);
    // Errors overtake the answers that are still to come, so calls in flight raise the bar.
    const congestion = Math.floor(LIMIT.congestion + (0.3 + 2 * this.errorFloor) * slots.inFlight(now));
    const threshold = LIMIT.congestion * congestion;
    this.failedAt = now;
    if (++this.excess >= threshold) return { rule: 'recoveryFailures', value: this.excess, threshold };
    if (this.descent !== undefined) this.lower(this.descent);
    else if (this.excess >= congestion) {
      slots.limit = Math.min(slots.limit, slots.usedAt(now));
      this.descent = new Descent(slots.limit);
      [this.isProven, this.growth] = [true, LIMIT.gentleStart];
      this.endCalm(now);
    }
    return undefined;
  }

  /** If a deep descent has not made the failures fewer, load is not their cause, and they are as they will be. */
  private lower(descent: Descent): void {
    this.step(LIMIT.onFailure);
    const rate = ++descent.failures / ++descent.calls;
    if (this.slots.limit >= descent.fromLimit * LIMIT.cutShare || descent.calls < LIMIT.steps) return;
    if (rate >= LIMIT.overloadRate) return void (this.descent = new Descent(this.slots.limit));
    this.errorFloor = Math.max(this.errorFloor, rate);
    this.startSlowly();
  }

  private onAnswer(sample: Sample, isLate: boolean, now: number): void {
    const { slots, descent } = this;
    this.excess = Math.max(0, this.excess - 1);
    this.calmAnswers++;
    if (descent !== undefined) descent.calls++;
    if (!this.isLimited(sample)) return;
    this.lateInARow = isLate ? this.lateInARow + 1 : 0;
    if (this.cut !== undefined) return;
    if (isLate) {
      if (!isQueue(this.lateInARow, slots.inFlight(now))) return;
      if (this.isProven || slots.inFlight(now) >= LIMIT.first) this.startCut(now);
    } else if (descent === undefined) {
      if (this.isInUse(now)) slots.limit += this.growth;
    } else if (now - this.failedAt >= this.settlingMs) this.startSlowly();
    else if (this.isInUse(now)) {
      // Answers also make up, twice over, for the errors that load does not cause.
      this.step(LIMIT.onAnswer + (2 * this.errorFloor) / (1 - this.errorFloor));
      if (slots.limit > descent.fromLimit) this.descent = new Descent(slots.limit);
    }
  }

  private startCut(now: number): void {
    const { slots } = this;
    const share = this.isProven ? 1 / 2 : LIMIT.cutShare;
    slots.limit = Math.max(this.isProven ? 0 : 1, Math.min(slots.limit, this.loadAt(now)) * share);
    if (this.isProven) this.growth = LIMIT.gentleStart;
    this.cut = new Cut(clamp(slots.limit, LIMIT.congestion, LIMIT.steps));
    this.endCalm(now);
  }

  private judgeCut(sample: Sample, isLate: boolean, now: number): void {
    const result = this.cut?.judge(sample, isLate, this.slots.latencyMs);
    if (result === undefined) return;
    this.vainCuts = result === 'no help' ? this.vainCuts + 1 : 0;
    if (this.cut!.wasKept && result !== 'faster') this.hasCutHelped = result === 'timely';
    if (result === 'timely') this.cut = undefined;
    else if (this.vainCuts < LIMIT.vainCuts) this.startCut(now);
    else this.acceptLatency(sample, this.cut!, now);
  }

  /** The latency is the dependency's own. If load has been a cause before, the traffic returns by a slow start. */
  private acceptLatency({ kind }: Sample, { slowestMs }: Cut, now: number): void {
    kind.latency.accept(slowestMs, now);
    this.isLifted = !this.isProven;
    [this.cut, this.vainCuts, this.growth] = [undefined, 0, 1];
  }

  private step(steps: number): void {
    this.slots.limit *= Math.exp(steps / Math.max(LIMIT.steps, this.slots.limit));
  }

  private startSlowly(): void {
    this.descent = undefined;
    this.slots.limit = Math.max(1, this.slots.limit);
    this.excess = 0;
  }

  /** A limit that is far above the load has not been put to the test, so it must not grow. */
  private isInUse(now: number): boolean {
    const { slots } = this;
    return slots.limit * LIMIT.cutShare < this.loadAt(now) || this.calmAnswers <= slots.limit;
  }

  private loadAt(now: number): number {
    return Math.max(this.slots.inFlight(now) + 1, this.slots.usedAt(now));
  }

  private endCalm(now: number): void {
    this.calmSince = now;
    this.calmAnswers = 0;
  }
}
