import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { backoffMs } from '../circuit/backoff.js';
import { DEFAULT_TIMEOUT_MS } from '../config/resolve.js';
import type { CircuitState } from '../errors/circuit-state.js';
import type { RedisClock } from './clock.js';
import { idOf } from './names.js';
import { pooledBreaches, pooledSustainMs, suspectedRules } from './pooled-rules.js';
import { Stance, TICK_MS, type Caller, type Counts, type Report, type Verdict } from './protocol.js';
import { Traffic } from './traffic.js';

/** The first wait of a self-tuning circuit that opens on pooled counts, which happens only under light traffic. */
const POOLED_OPEN_FOR_MS = 1000;
/** The lease keeps other instances from probing for this long after the deadline, if its holder sends no probe. */
const IDLE_LEASE_MS = 2 * TICK_MS;
/** The same, if the holder's probe has not been answered. A probe with the default timeout ends before this. */
const PROBING_LEASE_MS = IDLE_LEASE_MS + DEFAULT_TIMEOUT_MS;

/** Whether a change of state begins trouble. A failed probe only continues it. */
export function isTrip(from: CircuitState, to: CircuitState): boolean {
  return to === 'open' ? from !== 'half-open' : to === 'recovering' && from === 'closed';
}

/** Whether the fleet is open on votes that all came after this time on Redis's clock. The script judges alike. */
export function isOpenSince(verdict: Verdict | undefined, at: number): boolean {
  return (verdict?.open?.votedAt ?? 0) > at;
}

/** Reports on one local circuit to the fleet, and makes that circuit follow the fleet's verdict. */
export class CircuitSync {
  readonly id: string;
  readonly traffic: Traffic;
  verdict: Verdict | undefined = undefined;
  /** The result of this instance's probes, kept until the fleet has left that round. */
  private probe: Report['probe'] = undefined;
  private lastReported: Caller | undefined = undefined;
  /** When the circuit last tripped. If it followed the fleet, when the fleet's votes began. */
  private trippedAt = -Infinity;
  /** The circuit has opened, and no probe has ended since. */
  private awaitsFirstProbe = false;
  private followedRound: number | undefined = undefined;
  /** Set while the verdict is moving the circuit, so that the change is not reported back as this instance's own. */
  private isFollowing = false;
  /** The open verdict expired. Voting for it again without a new failure could keep the fleet open for ever. */
  private hasExpired = false;
  /** The rules that the pooled counts breach, each with the time when the breach began. */
  private breachedSince = new Map<string, number>();

  constructor(
    readonly circuit: CircuitEntry,
    private readonly clock: RedisClock,
    private readonly instanceId: string,
    now: number,
  ) {
    this.id = idOf(circuit);
    this.traffic = new Traffic(circuit, now);
  }

  /** A circuit neither votes nor follows if it is forced, held by a gauge, never trips, or stands for a whole pool. */
  get takesPart(): boolean {
    const { core, directive } = this.circuit;
    const isPool = this.circuit === core.root && core.pool !== undefined;
    return directive === undefined && core.settings.trip !== false && !isPool;
  }

  /** An instance gives up the lease by reporting that it expects no call, and by reporting its probes. */
  get holdsLease(): boolean {
    return this.isNamedInLease && this.isLeaseCandidate && this.probe === undefined;
  }

  get isLeaseCandidate(): boolean {
    return this.lastReported?.gapMs !== undefined;
  }

  /** Whether only the holder of the lease may probe. A holder that is idle or stuck must not keep the others open. */
  needsLease(now: number): boolean {
    const open = this.verdict?.open;
    if (open === undefined || !this.takesPart) return false;
    return now < this.clock.toLocal(open.deadline) + (open.isProbing ? PROBING_LEASE_MS : IDLE_LEASE_MS);
  }

  /** Whether the circuit is in trouble, here or on another instance. */
  isTroubled(now: number): boolean {
    if (this.verdict?.open !== undefined || this.verdict?.isTroubled) return true;
    return [this.lastReported, this.describe(now)].some((caller) => caller && caller.stance !== Stance.healthy);
  }

  /** Whether the circuit tripped, here or for the fleet, after this time on Redis's clock. */
  hasTrippedSince(at: number): boolean {
    return this.trippedAt > this.clock.toLocal(at) || isOpenSince(this.verdict, at);
  }

  /** Whether dropping this object would lose anything. */
  isNeeded(now: number): boolean {
    const { traffic } = this;
    if (this.verdict?.open !== undefined || this.isTripped(now) || this.circuit.stateAt(now) === 'recovering')
      return true;
    return traffic.isCalling(now) && (traffic.streak > 0 || this.isTroubled(now));
  }

  /** Samples the circuit's traffic, and returns whether a routine report is due. */
  checkForUpdate(now: number): boolean {
    const wasCalled = this.traffic.sample(now);
    const { lastReported } = this;
    const caller = this.describe(now);
    if (caller === undefined || lastReported === undefined) return caller !== lastReported;
    return (
      wasCalled ||
      caller.stance !== lastReported.stance ||
      caller.abstains !== lastReported.abstains ||
      caller.gapMs !== lastReported.gapMs ||
      caller.counts?.calls !== lastReported.counts?.calls ||
      // The script sends pooled counts, ends a poll and takes the lease from a dead holder only in answer to a report.
      caller.stance === Stance.suspecting ||
      caller.stance === Stance.confirming ||
      this.verdict?.poll !== undefined ||
      (caller.gapMs !== undefined && this.verdict?.open !== undefined)
    );
  }

  createReport(now: number): Report {
    this.traffic.sample(now);
    const caller = (this.lastReported = this.describe(now));
    const { id, probe } = this;
    const openForMs = probe !== undefined || caller?.stance !== Stance.healthy ? this.openForMs(now) : undefined;
    return { id, cleared: this.verdict?.cleared ?? 0, caller, openForMs, probe };
  }

  /** Applies a verdict to the circuit, and returns whether to report at once. */
  receive(received: Verdict, pooledCounts: readonly Counts[] | undefined, now: number): boolean {
    const isBinding = !received.open?.observeOnly || this.circuit.core.settings.observeOnly;
    const verdict = isBinding ? received : { ...received, open: undefined };
    const previous = this.verdict;
    const wasCleared = verdict.cleared > (previous?.cleared ?? 0);
    this.verdict = verdict;
    if (verdict.open?.round !== this.probe?.round) this.probe = undefined;
    if (wasCleared) this.lastReported = undefined;
    // The script makes a caller a candidate when it has no other instance to give the lease to.
    if (this.lastReported !== undefined && this.isNamedInLease) this.lastReported.gapMs ??= 0;
    if (previous?.open !== undefined && verdict.open === undefined) {
      if (wasCleared && !verdict.hasExpired) this.follow(() => this.circuit.recover(now));
      else this.hasExpired = this.circuit.stateAt(now) === 'half-open';
    }
    if (pooledCounts !== undefined) {
      const rules = pooledBreaches(pooledCounts, this.circuit.core.settings);
      this.breachedSince = new Map(rules.map((rule) => [rule, this.breachedSince.get(rule) ?? now]));
    } else if (verdict.poll === undefined && (verdict.open !== undefined || !verdict.isTroubled)) {
      this.breachedSince.clear();
    }
    this.followVerdict(now);
    if (verdict.poll !== undefined && verdict.poll !== previous?.poll) return true;
    const caller = this.describe(now);
    return caller?.stance !== this.lastReported?.stance || (this.holdsLease && caller?.gapMs === undefined);
  }

  /** Opens the circuit until the fleet's deadline, once for each round. */
  followVerdict(now: number): void {
    const { circuit } = this;
    const open = this.verdict?.open;
    if (open === undefined || this.probe !== undefined || !this.takesPart) return;
    const isTripped = this.isTripped(now);
    if (isTripped && this.followedRound === open.round) return;
    this.followedRound = open.round;
    const ownTrip = isTripped ? circuit.lastTrip : undefined;
    const trip = ownTrip ?? { rule: 'fleet', value: open.votes, threshold: open.quorum };
    this.follow(() => circuit.open(trip, now, Math.max(0, this.clock.toLocal(open.deadline) - now)));
    // A new round is not a new trip, so the circuit keeps the time of its last one.
    if (ownTrip !== undefined) circuit.lastTrip = ownTrip;
    else this.trippedAt = this.clock.toLocal(open.votedAt ?? 0);
  }

  /** Notes a change of the circuit's state, and returns whether to report it at once. */
  onStateChange(from: CircuitState, to: CircuitState, now: number): boolean {
    this.hasExpired = false;
    const abstained = this.lastReported?.abstains === true;
    if (to !== 'half-open') this.awaitsFirstProbe = from === 'closed' && to === 'open';
    if (isTrip(from, to) && !this.isFollowing) this.trippedAt = now;
    if (to === 'recovering' || (to === 'closed' && from !== 'recovering')) this.clearFailures();
    if (this.isFollowing || to === 'half-open' || (from === 'recovering' && to === 'closed')) return false;
    if (to === 'open') this.probe = undefined;
    if (from !== 'half-open' || !this.takesPart) return true;

    const passed = to !== 'open';
    const round = this.verdict?.open?.round;
    // Only the holder's failed probe makes the fleet wait again, so a faulty instance cannot use up the others' turns.
    if (round !== undefined && (passed || this.isNamedInLease)) this.probe = { round, passed };
    return passed || abstained || this.probe !== undefined;
  }

  forgetVerdict(): void {
    this.verdict = this.probe = this.lastReported = this.followedRound = undefined;
    this.breachedSince.clear();
  }

  expireVerdict(now: number): void {
    // Reading the state may turn the circuit half-open. That change clears `hasExpired`, so it must come first.
    this.circuit.stateAt(now);
    this.forgetVerdict();
    this.hasExpired = true;
  }

  clearFailures(): void {
    this.traffic.clearStreak();
    this.breachedSince.clear();
  }

  private get isNamedInLease(): boolean {
    return this.verdict?.open?.lease === this.instanceId;
  }

  /** Whether the trip may be due to one caller's bad input. A stated `trip` counts every error, and has no such doubt. */
  private get isUnsure(): boolean {
    const { core, lastTrip } = this.circuit;
    return core.settings.trip === 'self-tuning' && this.traffic.isLastFailureUnknown && lastTrip?.rule !== 'silence';
  }

  /** Whether the trip says too little about the whole dependency to open other instances. */
  private get abstains(): boolean {
    const { core, outage, lastTrip } = this.circuit;
    const mayBeBurst = this.awaitsFirstProbe && core.settings.openFor === 'self-tuning' && outage?.mayBeBurst;
    return mayBeBurst || (this.traffic.isOfOneKind && lastTrip?.rule !== 'silence');
  }

  /** This instance's part in the circuit, or `undefined` if it is not a caller. */
  private describe(now: number): Caller | undefined {
    const { circuit, traffic } = this;
    const isProbing = circuit.probesOut(now) > 0 || undefined;
    const keepsLease = isProbing || (this.holdsLease && !this.verdict?.open?.isWanted);
    if (!this.takesPart || this.hasExpired || !(keepsLease || traffic.isCalling(now))) return undefined;
    const gapMs = traffic.expectedGapMs(now) ?? (keepsLease ? 0 : undefined);
    const observeOnly = circuit.core.settings.observeOnly || undefined;
    if (this.isTripped(now)) {
      const votedAt = Math.max(0, this.clock.toRedis(this.trippedAt));
      const abstains = this.abstains || undefined;
      const isUnsure = (this.isUnsure && !abstains) || undefined;
      return { stance: Stance.tripped, votedAt, gapMs, isProbing, observeOnly, isUnsure, abstains };
    }
    const counts = traffic.counts(this.clock, now);
    const stance = this.stanceOn(counts, now);
    const votedAt = stance === Stance.confirming ? this.clock.toRedis(now) : undefined;
    return { stance, votedAt, counts, gapMs, observeOnly };
  }

  private stanceOn(counts: Counts, now: number): Caller['stance'] {
    const { settings } = this.circuit.core;
    const suspected = suspectedRules(counts, settings);
    if (suspected.length === 0) return Stance.healthy;
    const isConfirmed = (rule: string): boolean =>
      now - (this.breachedSince.get(rule) ?? Infinity) >= pooledSustainMs(settings);
    return suspected.some(isConfirmed) ? Stance.confirming : Stance.suspecting;
  }

  /** The fleet waits as long as this circuit would, so that all instances together probe as often as one. */
  private openForMs(now: number): number {
    const { openFor } = this.circuit.core.settings;
    const ownMs = this.circuit.retryAfterMs(now);
    if (openFor === 'self-tuning') return ownMs ?? POOLED_OPEN_FOR_MS;
    const open = this.verdict?.open;
    if (open === undefined) return ownMs ?? backoffMs(openFor, 0);
    return backoffMs(openFor, open.failedProbes + 1);
  }

  private isTripped(now: number): boolean {
    const state = this.circuit.stateAt(now);
    return state === 'open' || state === 'half-open';
  }

  private follow(changeState: () => void): void {
    this.isFollowing = true;
    changeState();
    this.isFollowing = false;
  }
}
