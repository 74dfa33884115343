import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { backoffMs } from '../circuit/backoff.js';
import type { CircuitState } from '../errors/circuit-state.js';
import type { RedisClock } from './clock.js';
import { idOf } from './names.js';
import { rulesBroken, rulesSuffered, type Rule } from './pooled-rules.js';
import type { Counts, Member, Report, Verdict } from './protocol.js';
import { Traffic } from './traffic.js';

/** The first wait of a self-tuning circuit that opens on pooled counts, which means that traffic is light. */
const POOLED_WAIT_MS = 1000;

/** Speaks for one local circuit in the fleet, and makes the circuit follow the fleet's verdict. */
export class Delegate {
  readonly id: string;
  readonly traffic: Traffic;
  verdict: Verdict | undefined = undefined;
  /** The outcome of this instance's probes, until the fleet has moved on. */
  private probe: Report['probe'] = undefined;
  /** What the fleet was last told. */
  private told: Member | undefined = undefined;
  private followedRound: number | undefined = undefined;
  private isSteering = false;
  /** The fleet's verdict ran out unprobed. Voting for it again, with no new failure, could keep it up for ever. */
  private hasLapsed = false;
  /** The rules that the pooled counts break, each with the time since when. */
  private broken = new Map<Rule, number>();

  constructor(
    readonly circuit: CircuitEntry,
    private readonly clock: RedisClock,
    private readonly instance: string,
    now: number,
  ) {
    this.id = idOf(circuit);
    this.traffic = new Traffic(circuit, now);
  }

  /** A circuit that is forced, held by a gauge or told never to trip neither votes nor follows. */
  get takesPart(): boolean {
    const { core, directive } = this.circuit;
    const isPool = this.circuit === core.root && core.pool !== undefined;
    return directive === undefined && core.settings.trip !== false && !isPool;
  }

  /** Whether the circuit is in trouble, here or as far as the fleet knows. */
  isTroubled(now: number): boolean {
    const { verdict } = this;
    if (verdict?.open !== undefined || verdict?.troubled) return true;
    return [this.told, this.member(now)].some((member) => (member?.stance ?? 'well') !== 'well');
  }

  /** Whether dropping the delegate would lose anything. */
  isNeeded(now: number): boolean {
    const { traffic } = this;
    if (this.verdict?.open !== undefined || this.isShut(now)) return true;
    return traffic.isCalling(now) && (traffic.streak > 0 || this.isTroubled(now));
  }

  /** Looks at the circuit, and says whether a report is due. */
  hasNews(now: number): boolean {
    const isCalled = this.traffic.look(now);
    const { told } = this;
    const member = this.member(now);
    if (member === undefined || told === undefined) return member !== told;
    return (
      isCalled ||
      member.stance !== told.stance ||
      member.gapMs !== told.gapMs ||
      member.counts?.calls !== told.counts?.calls ||
      // The others' counts move, and a roll call or a dead holder's lease ends, only when someone asks.
      member.stance === 'suffers' ||
      member.stance === 'agrees' ||
      this.verdict?.asking !== undefined ||
      (member.gapMs !== undefined && this.verdict?.open !== undefined)
    );
  }

  report(now: number): Report {
    this.traffic.look(now);
    const member = (this.told = this.member(now));
    const { id, probe } = this;
    const waitMs = probe !== undefined || member?.stance !== 'well' ? this.waitMs(now) : undefined;
    return { id, cleared: this.verdict?.cleared ?? 0, member, waitMs, probe };
  }

  /** Returns whether the fleet should hear from this circuit at once. */
  hear(heard: Verdict, pool: readonly Counts[] | undefined, now: number): boolean {
    const isBinding = !heard.open?.observeOnly || this.circuit.core.settings.observeOnly;
    const verdict = isBinding ? heard : { ...heard, open: undefined };
    const before = this.verdict;
    const isCleared = verdict.cleared > (before?.cleared ?? 0);
    this.verdict = verdict;
    if (verdict.open?.round !== this.probe?.round) this.probe = undefined;
    if (isCleared) this.told = undefined;
    // The fleet puts a caller in line unasked when it has nobody else to give the lease to.
    if (this.told !== undefined && verdict.open?.lease === this.instance) this.told.gapMs ??= 0;
    if (before?.open !== undefined && verdict.open === undefined) {
      if (isCleared && !verdict.hasLapsed) this.steer(() => this.circuit.recover(now));
      else this.hasLapsed = this.circuit.stateAt(now) === 'half-open';
    }
    if (pool !== undefined) {
      const rules = rulesBroken(pool, this.circuit.core.settings);
      this.broken = new Map(rules.map((rule) => [rule, this.broken.get(rule) ?? now]));
    } else if (verdict.asking === undefined && (verdict.open !== undefined || !verdict.troubled)) {
      this.broken.clear();
    }
    this.follow(now);
    if (verdict.asking !== undefined && verdict.asking !== before?.asking) return true;
    const member = this.member(now);
    return member?.stance !== this.told?.stance || (this.holdsLease && member?.gapMs === undefined);
  }

  /** Opens the circuit until the fleet's deadline, once for each round. */
  follow(now: number): void {
    const { circuit } = this;
    const open = this.verdict?.open;
    if (open === undefined || this.probe !== undefined || !this.takesPart) return;
    const isShut = this.isShut(now);
    if (isShut && this.followedRound === open.round) return;
    this.followedRound = open.round;
    const ownTrip = isShut ? circuit.lastTrip : undefined;
    const trip = ownTrip ?? { rule: 'fleet', value: open.votes, threshold: open.quorum };
    this.steer(() => circuit.open(trip, now, Math.max(0, this.clock.toLocal(open.deadline) - now)));
    // A failed probe is no new trip.
    if (ownTrip !== undefined) circuit.lastTrip = ownTrip;
  }

  /** Returns whether the fleet should hear of the change at once. */
  changed(from: CircuitState, to: CircuitState): boolean {
    this.hasLapsed = false;
    if (to === 'recovering' || (to === 'closed' && from !== 'recovering')) this.restart();
    if (this.isSteering || to === 'half-open' || (from === 'recovering' && to === 'closed')) return false;
    const round = this.verdict?.open?.round;
    const isProbed = from === 'half-open' && this.takesPart;
    if (isProbed && round !== undefined) this.probe = { round, passed: to !== 'open' };
    else if (to === 'open') this.probe = undefined;
    // A probe that fails with no quorum behind it changes no vote.
    return !isProbed || round !== undefined || to !== 'open';
  }

  get holdsLease(): boolean {
    // Telling the fleet that no call is expected gives the lease up.
    return this.verdict?.open?.lease === this.instance && this.isInLine && this.probe === undefined;
  }

  get isInLine(): boolean {
    return this.told?.gapMs !== undefined;
  }

  /** After a reset, or once Redis has lost its contents. */
  forget(): void {
    this.verdict = this.probe = this.told = this.followedRound = undefined;
    this.broken.clear();
  }

  lapse(now: number): void {
    // Reading the state first, because turning half-open is a change too.
    this.circuit.stateAt(now);
    this.forget();
    this.hasLapsed = true;
  }

  restart(): void {
    this.traffic.restart();
    this.broken.clear();
  }

  private member(now: number): Member | undefined {
    const { circuit, traffic } = this;
    const keepsLease = circuit.probesOut(now) > 0 || (this.holdsLease && !this.verdict?.open?.isWanted);
    if (!this.takesPart || this.hasLapsed || !(keepsLease || traffic.isCalling(now))) return undefined;
    const { settings } = circuit.core;
    const gapMs = traffic.expectedGapMs(now) ?? (keepsLease ? 0 : undefined);
    const observeOnly = settings.observeOnly || undefined;
    if (this.isShut(now)) return { stance: 'open', gapMs, observeOnly };
    const counts = traffic.counts(this.clock, now);
    const suffered = rulesSuffered(counts, settings);
    const agrees = suffered.some((rule) => now - (this.broken.get(rule) ?? Infinity) >= settings.sustainForMs);
    return { stance: agrees ? 'agrees' : suffered.length > 0 ? 'suffers' : 'well', counts, gapMs, observeOnly };
  }

  /** The circuit's own wait, so that the fleet together probes as often as one instance would. */
  private waitMs(now: number): number {
    const { openFor } = this.circuit.core.settings;
    const ownMs = this.circuit.retryAfterMs(now);
    if (openFor === 'self-tuning') return ownMs ?? POOLED_WAIT_MS;
    const open = this.verdict?.open;
    if (open === undefined) return ownMs ?? backoffMs(openFor, 0);
    return backoffMs(openFor, open.failedProbes + 1);
  }

  private isShut(now: number): boolean {
    const state = this.circuit.stateAt(now);
    return state === 'open' || state === 'half-open';
  }

  private steer(move: () => void): void {
    this.isSteering = true;
    move();
    this.isSteering = false;
  }
}
