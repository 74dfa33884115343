import type { Directive } from '../circuit/circuit.js';
import { Credit } from '../admission/credit.js';
import type { CountedKind } from '../circuit/evidence/sample.js';
import type { Permit } from '../circuit/permit.js';
import { PROBES } from '../circuit/tuning.js';
import type { FailureHints } from '../classify/failure-hints.js';
import type { CircuitState } from '../errors/circuit-state.js';
import type { EventOrigin } from '../metrics/events.js';
import { Latency } from '../metrics/latency.js';
import type { HeldBack } from '../metrics/snapshot.js';
import { CircuitEntry, type CircuitOwner } from './circuit-entry.js';
import type { Outliers, Peer, Score } from './outliers.js';

/** A returning target's share of its turns climbs from `FIRST_SHARE` to all of them in this time. */
const CLIMB_MS = 5000;
const FIRST_SHARE = 0.1;

// While another target is well, a wrong trip or a late probe costs no caller anything. So self-tuning options take an
// unreachable target out on less evidence than a lone circuit needs, and probe it less often.
const UNREACHABLE_STREAK = 5;
const WAIT_FACTOR = 2;
const SHORTEST_WAIT_MS = 1000;

/** For this long, a target's 503 with `Retry-After` shows that it has no room, and its success that it is up. */
const RECENT_MS = 5000;

/** One instance of a pooled dependency. */
export class Target extends CircuitEntry implements Peer {
  readonly latency = new Latency();
  private isOut = false;
  private isRetired = false;
  /** Its share of its turns is this score's while it is held back, and otherwise climbs to all of them. */
  private worstScore: Score | undefined = undefined;
  private climbsSince = -Infinity;
  private turns: Credit | undefined = undefined;
  /** Calls that have failed since the last success. */
  private streak = 0;
  private succeededAt = -Infinity;
  private askedToWaitAt = -Infinity;

  constructor(
    core: CircuitOwner,
    name: string,
    private readonly pool: { readonly targets: readonly Target[]; readonly outliers: Outliers | undefined },
  ) {
    super(core, name);
  }

  override get origin(): EventOrigin {
    return { breaker: this.core.name, target: this.id! };
  }

  get isInService(): boolean {
    return !this.isOut && !this.isRetired;
  }

  override record(permit: Permit, kind: CountedKind, now: number, hints?: FailureHints): void {
    const askedMs = hints?.unavailable ? hints.retryAfterMs : undefined;
    if (askedMs) this.askedToWaitAt = now;
    if (askedMs && this.isNeededThoughBusy(now)) {
      // Only a stated `trip` counts these answers.
      return super.record(permit, typeof this.core.settings.trip === 'object' ? kind : 'ignore', now, hints);
    }

    const isCounted = permit.generation === this.generation && kind !== 'ignore';
    if (isCounted && kind === 'success') {
      this.streak = 0;
      this.succeededAt = now;
    } else if (isCounted && !permit.isRepeat) {
      this.streak++;
    }
    super.record(permit, kind, now, hints);
    if (!isCounted || kind === 'success') return;
    if (hints?.noConnection || (kind === 'timeout' && permit.startedAt >= this.succeededAt)) this.noteUnreachable(now);
    if (askedMs) this.stayOut(Math.min(askedMs, PROBES.longestGapMs), now);
  }

  /** Compares the end of an attempt with the peers'. `circuit` admitted it: this one, or that of a kind. */
  compare(circuit: CircuitEntry, permit: Permit, counted: CountedKind, now: number): void {
    const { outliers } = this.pool;
    if (outliers === undefined || this.directive !== undefined || permit.isRepeat) return;
    // An open circuit already keeps these calls away. A call may also outlive its target's removal.
    const isOut = circuit.outage !== undefined && circuit.stateAt(now) !== 'recovering';
    if (isOut || !this.isInService) outliers.forget(this, permit.call.kindName);
    else outliers.add(this, permit, counted, now);
  }

  holdBack(score: Score | undefined, now: number): void {
    const isNews = (score === undefined) !== (this.worstScore === undefined);
    this.worstScore = score;
    if (!isNews) return;
    this.climbsSince = now;
    this.core.runtime.log.heldBack(this.origin, this.heldBack);
  }

  get heldBack(): HeldBack | undefined {
    return this.worstScore?.describe();
  }

  /** For a target that has left its pool. */
  retire(): void {
    this.isRetired = true;
    this.startAfresh();
  }

  /** A target that an operator resets or forces has all its turns at once. */
  override impose(directive: Directive | undefined, now: number, agoMs?: number): void {
    this.startAfresh();
    this.streak = 0;
    super.impose(directive, now, agoMs);
  }

  /** Whether it has reached a `perKey` limit. */
  isFull(now: number): boolean {
    if (this.core.settings.bulkhead?.perKey && this.bulkhead!.isFull) return true;
    const quota = this.core.settings.rateLimit?.perKey ? this.rateLimit : undefined;
    return quota !== undefined && quota.waitMs(quota.queue.size, now) > 0;
  }

  /** A target that is held back or returning passes on some of its turns. */
  takesTurn(now: number): boolean {
    const share = this.worstScore?.share ?? FIRST_SHARE + ((1 - FIRST_SHARE) * (now - this.climbsSince)) / CLIMB_MS;
    return share >= 1 || (this.turns ??= new Credit(FIRST_SHARE)).take(share);
  }

  protected override changed(from: CircuitState, to: CircuitState, now: number): void {
    this.isOut = to === 'open' || to === 'half-open' || to === 'forced-open';
    if (this.isOut) this.startAfresh();
    if (to === 'recovering' && from !== 'closed' && this.core.settings.recovery === 'adaptive') this.climbsSince = now;
    super.changed(from, to, now);
  }

  protected override get probesEagerly(): boolean {
    return super.probesEagerly && !this.hasWellPeer();
  }

  protected override openTimeMs(probeMs: number, now: number): number {
    const ownMs = super.openTimeMs(probeMs, now);
    if (this.core.settings.openFor !== 'self-tuning' || !this.hasWellPeer()) return ownMs;
    return Math.min(PROBES.longestGapMs, Math.max(SHORTEST_WAIT_MS, WAIT_FACTOR * ownMs));
  }

  private startAfresh(): void {
    this.pool.outliers?.forget(this);
    this.worstScore = this.turns = undefined;
    this.climbsSince = -Infinity;
  }

  /** It took no connection, or has let a whole timeout pass with no success. */
  private noteUnreachable(now: number): void {
    if (this.streak < UNREACHABLE_STREAK || this.outage !== undefined) return;
    if (!this.core.settings.watchesLatency || !this.hasWellPeer()) return;
    this.open({ rule: 'consecutiveFailures', value: this.streak, threshold: UNREACHABLE_STREAK }, now);
  }

  /** A 503 takes the target out for as long as it asks. */
  private stayOut(forMs: number, now: number): void {
    if (this.core.settings.trip === false) return;
    if (this.core.settings.openFor !== 'self-tuning' && forMs <= (this.retryAfterMs(now) ?? 0)) return;
    this.open({ rule: 'retryAfter', value: forMs, threshold: 0 }, now, forMs);
  }

  /** It still serves some calls, and no other target has room for them. Taking it out would only lose those too. */
  private isNeededThoughBusy(now: number): boolean {
    const hasRoom = (target: Target): boolean => target.outage === undefined && now - target.askedToWaitAt >= RECENT_MS;
    return now - this.succeededAt < RECENT_MS && !this.pool.targets.some(hasRoom);
  }

  private hasWellPeer(): boolean {
    return this.pool.targets.some((peer) => peer !== this && peer.outage === undefined && peer.streak === 0);
  }
}
