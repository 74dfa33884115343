import type { Outage } from '../outage.js';
import type { CountedKind, Permit, Trip } from '../permit.js';
import { lateMsOf } from '../queue-detector.js';
import { ConcurrencyLimit } from './concurrency-limit.js';
import { FirstCalls } from './first-calls.js';
import { HELPFUL_SHARE, QueueCheck } from './queue-check.js';
import type { Admission, Recovery } from './recovery.js';

/** The smallest first limit: harmless to a weak dependency, and a quiet service never notices it. */
const FIRST_LIMIT = 4;

/** In slow start each answer adds 1 to the limit, or this much once the dependency has been congested. */
const GENTLE_START = 0.15;

/** Congestion is this many late answers in a row, or failures ahead of successes by as many. */
const CONGESTION = 3;

// AIMD, in steps. A step is a tenth of the limit, or one call if that is less.
const STEPS = 10;
const CHANGE = { failure: -1, late: -0.2, timely: 0.08 };

/** A higher failure rate is always treated as overload. */
const OVERLOAD_FAILURE_RATE = 0.4;

/** The circuit closes after this many answers and this long with no call held back, or after `IDLE_MS` with fewer. */
const CALM_ANSWERS = 12;
const CALM_MS = 2000;
const IDLE_MS = 30_000;

/** How long a call may wait for a slot, or eight usual latencies if that is longer. */
const WAIT_MS = 10_000;
/** A backlog that still grows after this long is no batch, and then only so many may wait for each slot. */
const BACKLOG_MS = 5000;
const WAITING_PER_SLOT = 10;

/** Calls in the running share that `admission` reports. */
const SHARE_OF = 50;

/** What calls have shown since the limit was last at its highest. */
class Cuts {
  calls = 0;
  failures = 0;
  worstLatencyMs = 0;

  constructor(
    readonly fromLimit: number,
    readonly since: number,
  ) {}
}

/**
 * Limits the calls in flight, as TCP limits packets. In slow start the limit doubles with each round trip. After
 * congestion it moves by AIMD: a little up with each answer, and down with each failure or late answer.
 */
export class AdaptiveRecovery implements Recovery {
  private readonly slots: ConcurrencyLimit;
  /** Set during AIMD. Without it, the limit is in slow start. */
  private cuts: Cuts | undefined = undefined;
  /** Kept through a slow start. Otherwise the limit could sink step by step, and no cut would be reviewed. */
  private pausedCuts: Cuts | undefined = undefined;
  /** Dropped at the first sign of congestion, since then they may have waited behind the calls of other clients. */
  private firstCalls: FirstCalls | undefined = new FirstCalls();
  /** Set until it is known whether a queue that was noticed is one. Meanwhile the backlog may grow. */
  private queueCheck: QueueCheck | undefined = undefined;
  /** The failure rate that load does not cause. */
  private errorFloor: number;
  /** Failures that successes have not made up for. */
  private excess = 0;
  private lateInARow = 0;
  private timelyInARow = 0;
  private congestedAt = -Infinity;
  private calmSince: number;
  private calmAnswers = 0;
  private hadOverlap = false;
  private isRefusing = false;
  private backlogSince: number;
  private mostWaiting = 0;
  private failedAt = -Infinity;
  private isLoadCleared = false;
  private offered = 0;
  private share = 1;

  /** Most outages end at full strength, so it starts at the usual load. After an overload it starts at half the rate. */
  constructor(outage: Outage, usualLatencyMs: number, now: number) {
    const callsPerMs = 1 / Math.max(0.1, outage.gapMs(now)) / 2 ** outage.recoveries;
    const turnMs = 2 * usualLatencyMs + 50;
    const limit = outage.isOverload ? (callsPerMs * turnMs) / 2 : Math.max(FIRST_LIMIT, callsPerMs * usualLatencyMs);
    this.slots = new ConcurrencyLimit(limit, turnMs, now);
    this.errorFloor = outage.usualFailureRate;
    this.calmSince = now;
    this.backlogSince = now;
    const { queue } = outage;
    if (queue !== undefined && outage.recoveries === 0) this.queueCheck = new QueueCheck(queue, now);
    // A cut is measured from the calls that had piled up, unless a timeout hides some of them.
    if (outage.isOverload) this.startAimd(now, queue?.hasTimeout === false ? queue.inFlight : 0);
  }

  admit(permit: Permit, now: number): boolean {
    this.hadOverlap ||= this.slots.inFlight(now) > 0;
    const isAdmitted = this.slots.take(permit, this.wasCongested, now, this.queueCheck?.slots);
    if (isAdmitted) {
      this.noteOffer(1);
      // A stated timeout may leave no room for the queue that a higher latency would hide.
      if (permit.timeoutMs === Infinity) this.firstCalls?.add(permit);
    } else {
      if (now - this.calmSince > CALM_MS) [this.backlogSince, this.mostWaiting] = [now, 0];
      this.endCalm(now);
    }
    return isAdmitted;
  }

  record(permit: Permit, kind: CountedKind, now: number): Trip | undefined {
    this.slots.giveBack(permit, kind === 'success');
    // Work that has timed out may still load the dependency, so the calls in flight no longer tell what the load is.
    if (kind === 'timeout') this.firstCalls = this.queueCheck = undefined;
    // An unknown error may be bad input. If no call succeeds, the trip strategy opens the circuit.
    if (kind === 'unknown-error') return undefined;
    if (kind === 'failure' || kind === 'timeout') return permit.isRepeat ? undefined : this.recordFailure(permit, now);
    if (permit.hasFinished) this.recordAnswer(permit, kind === 'success', now);
    return undefined;
  }

  isOver(now: number): boolean {
    const calmMs = now - this.calmSince;
    if (this.isLoadCleared) return true;
    if (this.calmAnswers < CALM_ANSWERS) return Math.min(calmMs, now - this.failedAt) >= IDLE_MS;
    if (this.wasCongested) return calmMs >= 2 * this.settlingMs;
    // A caller that waits for each answer builds no queue, so more time would show nothing new.
    return !this.hadOverlap || calmMs >= CALM_MS;
  }

  admission(): Admission {
    return { share: this.share, limit: Number(this.slots.limit.toPrecision(3)) };
  }

  get isAtLimit(): boolean {
    return this.isRefusing && this.wasCongested;
  }

  maxWaitMs(waiting: number, now: number): number {
    const isGrowing = this.mostWaiting > 0 && waiting > this.mostWaiting;
    this.mostWaiting = Math.max(this.mostWaiting, waiting);
    const isSure = this.wasCongested && this.queueCheck === undefined;
    this.isRefusing ||= isGrowing && isSure && now - this.backlogSince >= BACKLOG_MS;
    const isFull = this.isAtLimit && waiting >= WAITING_PER_SLOT * this.slots.limit;
    return isFull ? 0 : Math.max(WAIT_MS, 4 * this.slots.turnMs);
  }

  /** A batch is carried through, but the calls that come long after it must not all wait as long as it takes. */
  renewsWait(arrivedAt: number): boolean {
    return !this.isAtLimit && (this.queueCheck !== undefined || arrivedAt - this.backlogSince < BACKLOG_MS);
  }

  /** The check needs a round trip or more, so calls cannot be held for it once an answer takes longer than they may wait. */
  noteAnswer({ latencyMs, baseline }: Permit): void {
    if (latencyMs! > Math.max(WAIT_MS, 8 * baseline!.usualMs)) this.queueCheck = undefined;
  }

  nextSlotMs(now: number): number {
    const waitMs = this.slots.pacedWaitMs(now);
    return waitMs > 0 ? waitMs : Infinity;
  }

  noteRefusal(): void {
    this.isRefusing = true;
    this.noteOffer(0);
  }

  private get wasCongested(): boolean {
    return this.congestedAt > -Infinity;
  }

  /** Long enough for a queue to show. */
  private get settlingMs(): number {
    return Math.max(CALM_MS, 2 * this.slots.latencyMs);
  }

  private recordFailure(permit: Permit, now: number): Trip | undefined {
    // Errors overtake the answers that are still to come, so calls in flight raise the bar.
    const congestion = Math.floor(CONGESTION + (0.3 + 2 * this.errorFloor) * this.slots.inFlight(now));
    const threshold = 3 * congestion;
    this.failedAt = now;
    if (++this.excess >= threshold) return { rule: 'recoveryFailures', value: this.excess, threshold };
    if (this.cuts !== undefined) this.adjust(this.cuts, 'failure', permit, now);
    else if (this.excess >= congestion) {
      this.isRefusing = true;
      this.startAimd(now);
    }
    return undefined;
  }

  private recordAnswer(permit: Permit, isSuccess: boolean, now: number): void {
    const lateMs = lateMsOf(permit, this.firstCalls?.slowestMs(permit.method, now));
    const isLate = isSuccess && permit.baseline!.isTrusted && permit.latencyMs! > lateMs;
    this.checkQueue(permit, isLate, now);
    this.lateInARow = isLate ? this.lateInARow + 1 : 0;
    this.excess = Math.max(0, this.excess - 1);
    this.calmAnswers++;
    // One late answer may be a slow call. Only a queue makes them all late.
    if (isLate && this.lateInARow < CONGESTION) return;
    if (this.cuts !== undefined) this.adjust(this.cuts, isLate ? 'late' : 'timely', permit, now);
    else if (isLate) this.startAimd(now);
    else if (this.isLimitInUse(now)) this.slots.limit += this.wasCongested ? GENTLE_START : 1;
  }

  private checkQueue(permit: Permit, isLate: boolean, now: number): void {
    const isLoadTheCause = this.queueCheck?.isLoadTheCause(permit, isLate);
    if (isLoadTheCause === undefined) return;
    this.queueCheck = undefined;
    this.isLoadCleared = !isLoadTheCause;
    // The queue has drained, so the calls that waited for that get their time to drain too.
    if (!isLate) this.backlogSince = now;
  }

  private adjust(cuts: Cuts, sign: keyof typeof CHANGE, permit: Permit, now: number): void {
    const { slots } = this;
    // Answers also make up, twice over, for the errors that load does not cause.
    const growth = this.isLimitInUse(now) ? CHANGE.timely + (2 * this.errorFloor) / (1 - this.errorFloor) : 0;
    slots.limit *= Math.exp((sign === 'timely' ? growth : CHANGE[sign]) / Math.max(STEPS, slots.limit));
    cuts.calls++;
    if (sign === 'failure') cuts.failures++;
    cuts.worstLatencyMs = Math.max(cuts.worstLatencyMs, slots.latencyMs);
    this.timelyInARow = sign === 'timely' ? this.timelyInARow + 1 : 0;
    if (sign !== 'timely') this.congestedAt = now;

    if (slots.limit < cuts.fromLimit / 3) this.reviewCuts(cuts, sign, permit, now);
    if (this.cuts !== cuts) return;
    if (now - this.congestedAt >= this.settlingMs && this.timelyInARow >= CONGESTION) this.startSlowly(cuts);
    else if (slots.limit > cuts.fromLimit) this.cuts = new Cuts(slots.limit, now);
  }

  /** The limit has fallen to a third. If that has not helped, load is not the cause, and things are as they will be. */
  private reviewCuts(cuts: Cuts, sign: keyof typeof CHANGE, permit: Permit, now: number): void {
    // Only a call that began after the earlier queue had drained can tell.
    if (sign === 'timely' || permit.startedAt < cuts.since + cuts.worstLatencyMs || cuts.calls < STEPS) return;
    const failureRate = cuts.failures / cuts.calls;
    if (failureRate >= OVERLOAD_FAILURE_RATE || this.slots.latencyMs < HELPFUL_SHARE * cuts.worstLatencyMs) {
      this.cuts = new Cuts(this.slots.limit, now);
    } else if (sign === 'late') {
      this.isLoadCleared = true;
    } else {
      this.errorFloor = Math.max(this.errorFloor, failureRate);
      this.startSlowly();
    }
  }

  private startAimd(now: number, inFlightBefore = 0): void {
    this.slots.limit = Math.min(this.slots.limit, this.slots.usedAt(now));
    const isStillCut = this.pausedCuts !== undefined && this.slots.limit < this.pausedCuts.fromLimit;
    this.cuts = isStillCut ? this.pausedCuts : new Cuts(Math.max(this.slots.limit, inFlightBefore), now);
    this.congestedAt = now;
    this.firstCalls = undefined;
    this.endCalm(now);
  }

  private startSlowly(pausedCuts?: Cuts): void {
    this.pausedCuts = pausedCuts;
    this.slots.limit = Math.max(1, this.slots.limit);
    this.cuts = undefined;
    this.excess = this.lateInARow = 0;
  }

  /** A limit that is far above the load has not been put to the test, so it must not grow. */
  private isLimitInUse(now: number): boolean {
    const { slots } = this;
    return slots.limit < 3 * Math.max(slots.inFlight(now), slots.usedAt(now)) || this.calmAnswers <= slots.limit;
  }

  private noteOffer(admitted: 0 | 1): void {
    this.share += (admitted - this.share) / Math.min(++this.offered, SHARE_OF);
  }

  private endCalm(now: number): void {
    this.calmSince = now;
    this.calmAnswers = 0;
  }
}
