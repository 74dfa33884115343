import { Descent, type Sign } from '../descent.js';
import { QueueWatch } from '../queue-watch.js';
import type { Admission, Recovery } from './recovery.js';
import { Slots } from '../slots.js';
import type { Result, Permit, Trip } from '../permit.js';
import type { Usual } from '../usual.js';

// docs/recovery.md gives the reason for each of these.
const FIRST_LIMIT = 4;
const BOLD_RAMP = 2;
const CAUTIOUS_RAMP = 0.5;
const HEADROOM = 3;

const STRAINED_EXCESS = 3;
const EXCESS_PER_LOG_CALLS = 1.2;
const EXCESS_PER_CALL_IN_FLIGHT = 0.3;
const OVERTAKING_MARGIN = 2;
const BROKEN_TIMES_STRAINED = 3;

const FEWEST_STEPS = 10;
const QUEUED_CUT = 0.2;
const GROWTH = 0.06;
const FLOOR_MARGIN = 1.3;
const FLOOR_FADES_OVER = 300;
const ANSWERS_TO_RAMP = 3;
const LONGEST_HOLD_SPELLS = 4;

const ANSWERS_TO_CLOSE = 12;
const CALM_MS = 2000;
const CALM_LATENCIES = 3;
const IDLE_MS = 60_000;

/** Calls in the running share that `admission` reports. */
const SHARE_OF = 50;

/**
 * Limits the calls in flight, as TCP limits packets. The limit ramps up until the dependency shows strain, and then
 * holds near what it can carry, moving a little with each result. After a spell without strain it ramps again.
 */
export class AdaptiveRecovery implements Recovery {
  private readonly slots: Slots;
  private readonly queue: QueueWatch;
  /** Set while the limit holds. Without it, the limit ramps. */
  private descent: Descent | undefined = undefined;
  /** The failure rate that is not caused by load. */
  private floor: number;
  /** Failures that successes have not made up for. */
  private excess = 0;
  private heldSince = 0;
  private strainedAt: number | undefined = undefined;
  private answersSinceStrain = 0;
  /** Calm is a time in which nothing was shed and no queue was seen. */
  private calmSince: number;
  private calmAnswers = 0;
  private hadOverlap = false;
  private offered = 0;
  private share = 1;

  /** `isRelapse`: an earlier recovery from this outage ended with the circuit open again. */
  constructor(
    private readonly usual: Usual,
    private readonly isRelapse: boolean,
    private readonly startedAt: number,
  ) {
    this.slots = new Slots(FIRST_LIMIT, startedAt);
    this.queue = new QueueWatch(usual.latencyMs);
    this.floor = usual.failureRate;
    this.calmSince = startedAt;
  }

  admit(permit: Permit, now: number): boolean {
    this.hadOverlap ||= this.slots.inFlight > 0;
    const admitted = this.slots.take(permit, this.descent === undefined ? 0 : this.queue.meanMs, now);
    this.share += ((admitted ? 1 : 0) - this.share) / Math.min(++this.offered, SHARE_OF);
    if (!admitted) this.endCalm(now);
    return admitted;
  }

  record(permit: Permit, result: Result, now: number): Trip | undefined {
    this.slots.giveBack(permit);
    if (result === 'ignore' || (permit.repeat && result !== 'success')) return undefined;
    const sign = result === 'success' ? this.queue.record(permit, now) : 'failed';
    this.excess = Math.max(0, this.excess + (sign === 'failed' ? 1 : -1));
    if (sign === 'queued') this.endCalm(now);
    else if (sign !== 'failed') this.calmAnswers++;

    const strained = this.strainedExcess(now);
    const threshold = BROKEN_TIMES_STRAINED * strained;
    if (sign === 'failed' && this.excess >= threshold)
      return { rule: 'recoveryFailures', value: this.excess, threshold };

    if (this.descent !== undefined) this.hold(this.descent, sign, now);
    else if (sign === 'queued' || (sign === 'failed' && this.excess >= strained)) this.startHolding(now);
    else if (sign === 'timely' && this.isLimitInUse()) {
      this.slots.limit += this.isRelapse || this.strainedAt !== undefined ? CAUTIOUS_RAMP : BOLD_RAMP;
    }
    return undefined;
  }

  isOver(now: number): boolean {
    const calmMs = now - this.calmSince;
    if (this.calmAnswers < ANSWERS_TO_CLOSE) return calmMs >= IDLE_MS && this.excess === 0 && this.slots.inFlight === 0;
    if (this.strainedAt !== undefined) return calmMs >= 2 * this.spellMs();
    // A caller that waits for each answer builds no queue, so more time would show nothing new.
    return !this.hadOverlap || calmMs >= this.spellMs();
  }

  admission(): Admission {
    return { share: this.share, limit: Number(this.slots.limit.toPrecision(3)) };
  }

  private hold(descent: Descent, sign: Sign, now: number): void {
    const { slots, queue } = this;
    const growth = this.isLimitInUse() ? GROWTH + (FLOOR_MARGIN * this.floor) / (1 - this.floor) : 0;
    const change = sign === 'failed' ? -1 : sign === 'queued' ? -QUEUED_CUT : growth;
    slots.limit *= Math.exp(change / Math.max(FEWEST_STEPS, slots.limit));
    this.floor += (this.usual.failureRate - this.floor) / FLOOR_FADES_OVER;
    descent.record(sign, queue.meanMs);
    if (change < 0) this.noteStrain(now);
    else if (sign === 'timely') this.answersSinceStrain++;

    const spellMs = this.spellMs();
    const isDue = now - this.heldSince >= LONGEST_HOLD_SPELLS * spellMs;
    if (isDue) queue.acceptLowest();
    // With one call at a time, a queue is not of this circuit's making.
    const isCutDeep = descent.isDeep(slots.limit) || (isDue && slots.limit <= 1);
    if (isCutDeep && descent.isFutile(queue.meanMs)) {
      if (descent.isDeep(slots.limit)) this.floor = Math.max(this.floor, descent.failureRate);
      if (descent.isMostlyLate) queue.accept();
      this.startRamping();
    } else if (isDue || (this.answersSinceStrain >= ANSWERS_TO_RAMP && now - this.strainedAt! >= spellMs)) {
      this.startRamping();
    } else if (descent.isDeep(slots.limit) || slots.limit > descent.from) {
      this.descent = new Descent(slots.limit);
    }
  }

  private startHolding(now: number): void {
    this.slots.limit = this.slots.used(this.queue.meanMs);
    this.descent = new Descent(this.slots.limit);
    this.heldSince = now;
    this.noteStrain(now);
    this.endCalm(now);
  }

  private startRamping(): void {
    this.slots.limit = Math.max(1, this.slots.limit);
    this.descent = undefined;
    this.excess = 0;
  }

  /** A limit that is far above the load has not been put to the test, so it must not grow. */
  private isLimitInUse(): boolean {
    const { limit, inFlight } = this.slots;
    return limit < HEADROOM * (inFlight + 1) || this.calmAnswers <= limit;
  }

  /** More calls make longer runs of bad luck, and calls in flight may yet make up for errors that overtook them. */
  private strainedExcess(now: number): number {
    const callsPerSpell = this.offered * Math.min(1, CALM_MS / (now - this.startedAt));
    const byChance = Math.max(STRAINED_EXCESS, EXCESS_PER_LOG_CALLS * Math.log(callsPerSpell));
    const overtaking = Math.max(EXCESS_PER_CALL_IN_FLIGHT, (OVERTAKING_MARGIN * this.floor) / (1 - this.floor));
    return Math.floor(byChance + overtaking * this.slots.inFlight);
  }

  /** Long enough for a queue to show. */
  private spellMs(): number {
    return Math.max(CALM_MS, CALM_LATENCIES * this.queue.meanMs);
  }

  private noteStrain(now: number): void {
    this.strainedAt = now;
    this.answersSinceStrain = 0;
  }

  private endCalm(now: number): void {
    this.calmSince = now;
    this.calmAnswers = 0;
  }
}
