import type { Directive } from '../circuit/circuit.js';
import type { Result, Permit, Trip } from '../circuit/permit.js';
import type { CircuitState } from '../errors/circuit-state.js';
import type { FailureHints } from '../classify/failure-hints.js';
import { CircuitEntry } from './circuit-entry.js';
import type { EventOrigin } from '../metrics/events.js';
import { Latency } from '../metrics/latency.js';

/** A returning target's share of its turns climbs from `FIRST_SHARE` to all of them in this time. */
const RAMP_MS = 5000;
const FIRST_SHARE = 0.1;
/** Neither its own Retry-After nor a self-tuned wait keeps a target out for longer than this. */
const LONGEST_LEAVE_MS = 60_000;

// While another target is well, a wrong trip or a late probe costs no caller anything. So what tunes itself takes
// a silent target out on less evidence than a lone circuit needs, and probes it less often.
const SILENT_STREAK = 5;
const WAIT_FACTOR = 2;
const SHORTEST_WAIT_MS = 1000;

/** One instance of a pooled dependency. */
export class Target extends CircuitEntry {
  readonly latency = new Latency();
  private returnedAt: number | undefined = undefined;
  private credit = 0;
  /** Calls that have failed since the last success. */
  private streak = 0;
  private succeededAt = -Infinity;
  private isWaitGiven = false;

  override get origin(): EventOrigin {
    return { breaker: this.core.name, target: this.id! };
  }

  override recordLatency(ms: number, now: number): void {
    super.recordLatency(ms, now);
    this.latency.record(ms, now);
  }

  override record(permit: Permit, result: Result, now: number): void {
    const counts = permit.generation === this.generation && result !== 'ignore';
    if (counts && result === 'success') {
      this.streak = 0;
      this.succeededAt = now;
    } else if (counts && !permit.repeat) {
      this.streak++;
    }
    super.record(permit, result, now);
    if (counts && result === 'timeout' && permit.startedAt >= this.succeededAt) this.noteSilence(now);
  }

  override open(trip: Trip, now: number, forMs?: number): void {
    this.isWaitGiven = forMs !== undefined && this.directive === undefined;
    super.open(trip, now, forMs);
    this.isWaitGiven = false;
  }

  /** An operator who resets or forces a target wants no ramp, and nothing held against it. */
  override impose(directive: Directive | undefined, now: number): void {
    this.returnedAt = undefined;
    this.streak = 0;
    super.impose(directive, now);
  }

  /** A target that is warming up passes on some of its turns. */
  takesTurn(now: number): boolean {
    if (this.returnedAt === undefined) return true;
    const share = FIRST_SHARE + ((1 - FIRST_SHARE) * (now - this.returnedAt)) / RAMP_MS;
    if (share >= 1) {
      this.returnedAt = undefined;
      return true;
    }
    this.credit += share;
    if (this.credit < 1) return false;
    this.credit--;
    return true;
  }

  /** Acts on what a failure that was just recorded says. A 503 takes the target out for as long as it asks. */
  heed({ neverLeft, unavailable, retryAfterMs = 0 }: FailureHints, now: number): void {
    if (neverLeft) this.noteSilence(now);
    if (!unavailable || retryAfterMs === 0) return;
    const forMs = Math.min(retryAfterMs, LONGEST_LEAVE_MS);
    if (this.core.settings.openFor === 'self-tuning' || forMs > (this.retryAfterMs(now) ?? 0))
      this.open({ rule: 'retryAfter', value: forMs, threshold: 0 }, now, forMs);
  }

  protected override changed(from: CircuitState, to: CircuitState, now: number): void {
    if (to === 'recovering' && this.core.settings.recovery === 'adaptive') this.returnedAt = now;
    else if (to !== 'closed') this.returnedAt = undefined;
    if (to === 'open' && !this.isWaitGiven) this.waitLonger(now);
    super.changed(from, to, now);
  }

  /** It took no connection, or has let a whole timeout pass with no success. */
  private noteSilence(now: number): void {
    if (this.streak < SILENT_STREAK || this.outage !== undefined) return;
    const { trip, minimumCallsStated, minimumCallsPerSecond, sustainForMs } = this.core.settings;
    const tunesItself = trip === 'self-tuning' && !minimumCallsStated && minimumCallsPerSecond + sustainForMs === 0;
    if (tunesItself && this.hasWellPeer())
      this.open({ rule: 'consecutiveFailures', value: this.streak, threshold: SILENT_STREAK }, now);
  }

  private waitLonger(now: number): void {
    if (this.directive !== undefined || this.core.settings.openFor !== 'self-tuning' || !this.hasWellPeer()) return;
    const waitMs = Math.max(SHORTEST_WAIT_MS, WAIT_FACTOR * (this.outage!.probeAt - now));
    this.outage!.probeAt = now + Math.min(LONGEST_LEAVE_MS, waitMs);
  }

  private hasWellPeer(): boolean {
    return this.core.pool?.targets.some((peer) => peer.outage === undefined && peer.streak === 0) ?? false;
  }
}
