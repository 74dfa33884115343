import type { FailureHints } from '../classify/failure-hints.js';
import type { CallKind } from './evidence/call-kind.js';
import type { Sample } from './evidence/sample.js';
import { PROBES, SILENCE } from './tuning.js';
import type { Window } from './window.js';

/** Calls in the running share that a snapshot shows. */
const SHARE_OF = 50;

/** The latest failure, as far as it bears on when to probe. */
export interface Cause {
  readonly kind: CallKind;
  /** `'hang'`: it got no answer. `'unreachable'`: no connection could be made, which holds for every kind. */
  readonly type: 'error' | 'hang' | 'unreachable' | 'reset' | 'throttled';
  /** It took so long that another probe would cost as much as one that hangs. */
  readonly isSlow: boolean;
  /** Until when the dependency asked to be left alone. */
  readonly askedUntil?: number;
}

export function causeOf({ kind, outcome, startedAt, latencyMs }: Sample, hints: FailureHints | undefined): Cause {
  const isSlow = outcome === 'timeout' || latencyMs >= PROBES.everyMs;
  if (hints?.connection === 'failed') return { kind, isSlow, type: 'unreachable' };
  if (outcome === 'timeout') return { kind, isSlow, type: 'hang' };
  const type = hints?.isThrottled ? 'throttled' : (hints?.connection ?? 'error');
  // A dependency that asks not to be retried has named no time.
  const askedMs = hints?.retryAfterMs;
  return { kind, isSlow, type, askedUntil: askedMs && askedMs < Infinity ? startedAt + askedMs : undefined };
}

/** One outage, from the trip until the circuit closes. It says which calls probe, where the open time tunes itself. */
export class Outage {
  /** Wall-clock time of the trip. For display only. */
  readonly since = Date.now();
  /** When the circuit turns half-open. */
  probeAt = 0;
  /** Times that the circuit opened for a stated time, and times that traffic was let back in. */
  openings = 0;
  recoveries = 0;
  /** `undefined` while no call here has failed, as when the fleet or a test has opened the circuit. */
  cause: Cause | undefined = undefined;
  /** Late answers gave way to timeouts, so load is the likely cause. */
  wasOverloaded = false;
  /** No call has come for so long that the outage is probably over. */
  isStale = false;
  /** Of the recent calls offered in a recovery, those that were admitted with no wait. */
  share = 1;
  private offered = 0;
  private lastCallAt: number;
  /** Calls offered since `countedSince`, which is before the trip, so that the first wait knows the traffic too. */
  private calls: number;
  private readonly countedSince: number;
  /** The outage's length in calls: the failures that began it, and those refused since. */
  private lostCalls: number;
  private askedInARow = 0;
  /** The latest kind that probed before its time, and when it did so or was slow to fail. */
  private otherKind: CallKind | undefined = undefined;
  private otherKindAt = -Infinity;
  /** Calls refused since the last probe, and the number of the one among them that probes out of turn. */
  private refused = 0;
  private outOfTurn = Infinity;
  private outOfTurnAt = -Infinity;

  constructor(
    readonly trippedAt: number,
    window: Window,
    /** The share of calls that failed before the outage. */
    readonly usualFailureRate: number,
    /** Calls that are not in the window, since they have had no answer. */
    unansweredCalls: number,
  ) {
    this.lastCallAt = trippedAt;
    this.calls = window.calls + unansweredCalls;
    // An idle hour before the trip must not make the traffic look quiet.
    this.countedSince = trippedAt - Math.min(window.ageMs(trippedAt), SILENCE.shortestMs);
    this.lostCalls = Math.max(1, unansweredCalls + window.failures - usualFailureRate * window.calls);
  }

  get isSlow(): boolean {
    return this.cause?.isSlow ?? false;
  }

  /** Whether the latest failure is of a type that often comes in a burst. */
  get mayBeBurst(): boolean {
    return this.cause?.type === 'reset' || this.cause?.type === 'throttled';
  }

  /** A call was offered, whether or not it was admitted. */
  noteCall(isLost: boolean, mayGoStale: boolean, now: number): void {
    this.calls++;
    if (isLost) this.lostCalls++;
    this.isStale ||= mayGoStale && isLost && this.cause !== undefined && now - this.lastCallAt >= PROBES.staleMs;
    this.lastCallAt = now;
    this.share -= this.share / Math.min(++this.offered, SHARE_OF);
  }

  /** The call that was last offered was admitted with no wait. */
  noteAdmitted(): void {
    this.share = Math.min(1, this.share + 1 / Math.min(this.offered, SHARE_OF));
  }

  noteRecovery(): void {
    this.recoveries++;
    [this.offered, this.share] = [0, 1];
  }

  /** The mean time between two calls. */
  gapMs(now: number): number {
    return (now - this.countedSince) / Math.max(1, this.calls);
  }

  /** In an outage of n calls, probing every k wastes n/k calls and ends it k/2 late. As n grows, k = 2√n is best. */
  probeGapMs(now: number, lessMs = 0): number {
    const longestMs = this.isSlow || this.cause?.type === 'throttled' ? PROBES.longestGapMs : PROBES.everyMs;
    const bestMs = 2 * Math.sqrt(this.lostCalls) * this.gapMs(now) - lessMs;
    return Math.min(longestMs, Math.max(PROBES.shortestGapMs, bestMs)) * (1 - PROBES.jitter * Math.random());
  }

  /** The circuit trips. Returns whether the failures may have been a mere burst, so that the next call should probe. */
  noteTrip(cause: Cause, now: number): boolean {
    this.noteFailure(cause, now);
    this.askedInARow = 0;
    return this.mayBeBurst;
  }

  /** Returns how long the dependency must be left alone. */
  noteFailedProbe(cause: Cause, now: number): number {
    this.noteFailure(cause, now);
    if (cause.isSlow && cause.kind === this.otherKind) this.otherKindAt = now;
    this.askedInARow = cause.askedUntil === undefined ? 0 : this.askedInARow + 1;
    // The first call to come may always be the same bad one, so now and then another is drawn from those that follow.
    const isDue = now - this.outOfTurnAt >= PROBES.recentMs && now >= this.probeAt;
    if (isDue) [this.outOfTurn, this.outOfTurnAt] = [Math.floor(Math.random() * this.refused), now];
    if (now >= this.probeAt) this.refused = 0;
    return this.isBound ? Math.min(PROBES.longestGapMs, cause.askedUntil! - now) : 0;
  }

  /**
   * Whether a call may probe before its time because its kind has not failed lately, and has no call out.
   * `isShared`: other instances take turns to probe, so only a kind that has yet to fail here goes early.
   */
  takesOtherKind(kind: CallKind, isShared: boolean, now: number): boolean {
    const { cause } = this;
    if (cause === undefined || cause.type === 'unreachable' || now - this.otherKindAt < PROBES.everyMs) return false;
    const hasFailed = isShared ? !kind.isUnsuspected : now - kind.suspectedAt < PROBES.recentMs;
    if (kind === cause.kind || hasFailed || (cause.isSlow && kind.inFlight > 0)) return false;
    [this.otherKind, this.otherKindAt] = [kind, now];
    return true;
  }

  /** Whether a call that finds the circuit open probes out of turn. If not, it is about to be refused. */
  takesOutOfTurn(isShared: boolean): boolean {
    if (this.refused++ < this.outOfTurn || this.isBound || isShared) return false;
    this.outOfTurn = Infinity;
    return true;
  }

  private get isBound(): boolean {
    return this.askedInARow >= PROBES.inARow;
  }

  private noteFailure(cause: Cause, now: number): void {
    this.cause = cause;
    this.isStale = false;
    this.lastCallAt = now;
  }
}
