import type { CircuitSettings } from '../config/settings.js';
import type { Outage } from './outage.js';
import type { Decision, Permit } from './permit.js';
import { Slots } from './slots.js';
import { HOLD, PROBES } from './tuning.js';

/** This many probes that say nothing count as one that passed, or a method whose calls are all ignored would be stuck. */
const IGNORED_TO_PASS = 5;

/** The trial calls of one half-open period. */
export class Probes {
  private latest: Permit | undefined = undefined;
  /** Until then other calls wait for a result. */
  private overdueAt = Infinity;
  /** From then another probe may go, though the slots are taken. */
  private nextAt = Infinity;
  private passed = 0;
  private ignored = 0;
  private failed = 0;
  private readonly slots = new Slots();

  constructor(private readonly outage: Outage) {}

  out(now: number): number {
    return this.slots.count(now);
  }

  hasSlot({ probes }: CircuitSettings, now: number): boolean {
    // With none out there is always a slot, even if a reload lowered `probes` below what has passed.
    return this.out(now) < Math.max(1, probes - this.passed) || now >= this.nextAt || this.sendsAll(now);
  }

  /** `mayProbe` is asked before a slot is given out. */
  admit(
    permit: Permit,
    settings: CircuitSettings,
    isLastChance: boolean,
    mayProbe: () => boolean,
    now: number,
  ): Decision {
    const isTuned = settings.openFor === 'self-tuning';
    // A probe that is overdue shows that the dependency hangs, whatever it did before.
    if (isTuned && now >= this.overdueAt && this.latest && !this.outage.isSlow) {
      this.outage.noteTrip({ kind: this.latest.kind, type: 'hang', isSlow: true }, now);
    }
    const isAwaited = settings.mayWait && this.out(now) > 0 && now < this.overdueAt;
    const hasSlot = this.hasSlot(settings, now) || (isAwaited && this.isMuchSlowerThan(permit));
    if (hasSlot ? !mayProbe() : !(isAwaited && isLastChance && !this.outage.isSlow)) {
      return isAwaited && !isLastChance ? 'hold' : 'refuse';
    }
    return this.send(permit, settings, now);
  }

  send(permit: Permit, { openFor }: CircuitSettings, now: number): 'pass' {
    if (openFor === 'self-tuning') this.schedule(permit, now);
    this.slots.take(permit);
    return 'pass';
  }

  /** The time until a waiting call may get another answer, though no probe has ended. */
  nextChanceMs(now: number): number {
    return Math.min(...[this.overdueAt, this.nextAt].map((at) => (at > now ? at - now : Infinity)));
  }

  /** Returns what the probes have shown, if they have. */
  record(permit: Permit, wanted: number): 'passed' | 'failed' | undefined {
    const { outcome } = permit;
    this.slots.giveBack(permit);
    if (outcome !== 'success' && outcome !== 'ignore') {
      return !this.outage.isStale || ++this.failed >= PROBES.inARow ? 'failed' : undefined;
    }
    if (permit.isNested || !permit.hasFinished) return undefined;
    const counts = outcome === 'success' || ++this.ignored % IGNORED_TO_PASS === 0;
    return counts && ++this.passed >= wanted ? 'passed' : undefined;
  }

  private sendsAll(now: number): boolean {
    return this.outage.isStale && (now < this.overdueAt || this.out(now) === 0);
  }

  private isMuchSlowerThan({ kind }: Permit): boolean {
    return this.latest!.kind.latency.overdueMs > PROBES.slowerKind * kind.latency.overdueMs;
  }

  /** After prompt failures, a slow probe may have to connect, or meet a slower dependency. After slow ones it may well fail too. */
  private schedule(permit: Permit, now: number): void {
    const { outage } = this;
    const { overdueMs } = permit.kind.latency;
    const patienceMs = (outage.isSlow ? Math.min : Math.max)(overdueMs, HOLD.longestMs);
    if (outage.isSlow || this.out(now) === 0) this.overdueAt = now + patienceMs;
    this.nextAt = outage.isSlow ? this.overdueAt + outage.probeGapMs(now) : now + PROBES.everyMs;
    this.latest = permit;
    if (outage.isSlow) permit.kind.suspectedAt = now;
  }
}
