import type { FailureHints } from '../classify/failure-hints.js';
import { isCutShort, type OutcomeKind } from '../classify/outcome-kind.js';
import type { CircuitSettings } from '../config/settings.js';
import type { CircuitState, Override } from '../errors/circuit-state.js';
import { backoffMs } from './backoff.js';
import type { CallKind } from './evidence/call-kind.js';
import { Evidence } from './evidence/evidence.js';
import { OrderedCusum } from './evidence/ordered-cusum.js';
import { isFailure, lateMsOf, type CountedKind } from './evidence/sample.js';
import { findHung, findOverdue, type Silence } from './evidence/silence.js';
import type { Admission, Limit } from './limit.js';
import { causeOf, Outage, type Cause } from './outage.js';
import { UNCOUNTED, type Decision, type Permit, type Trip } from './permit.js';
import { Probes } from './probes.js';
import { Throttle } from './throttle.js';
import { SelfTuningTrip, stepOf } from './trip/self-tuning-trip.js';
import { StatedRules } from './trip/stated-rules.js';
import type { TripStrategy } from './trip/trip-strategy.js';
import { HOLD, LATENCY } from './tuning.js';
import { createWindow, type Window } from './window.js';

/** A state imposed from outside: an override, or the reason why a gauge holds the circuit open. */
export type Directive = Override | Trip;

/**
 * The state machine: `admit`, `start`, `measure`, then `record`. It has no timers: time passes when someone asks, with
 * `now` from the monotonic clock. Each change of state starts a generation, and a result counts only in the one in which
 * its call began.
 */
export abstract class Circuit {
  generation = 0;
  /** Wall-clock time of the last change of state. For display only. */
  since = Date.now();
  lastTrip: (Trip & { readonly at: number }) | undefined = undefined;
  window: Window;
  /** From the trip until the circuit closes. */
  outage: Outage | undefined = undefined;
  directive: Directive | undefined = undefined;
  readonly evidence = new Evidence();

  private state: CircuitState = 'closed';
  private trip: TripStrategy;
  /** The calls of this generation that are in flight. */
  private calls = new OrderedCusum<Permit>();
  private reviewAt = 0;
  /** Time stands still while a change is being told, or listeners could hear of the next one first. */
  private isAnnouncing = false;
  private probes: Probes | undefined = undefined;
  private limit: Limit | undefined = undefined;
  private throttle: Throttle | undefined = undefined;

  constructor(private settings: CircuitSettings) {
    this.window = createWindow(settings);
    this.trip = createTripStrategy(settings);
  }

  /** Called last in every transition, so it may use the circuit. */
  protected abstract changed(from: CircuitState, to: CircuitState, now: number): void;

  /** Asked before a probe goes in its turn. */
  protected abstract mayProbe(now: number): boolean;

  /** Whether other instances take turns with this one to probe. */
  protected abstract sharesProbes(): boolean;

  /** Asks for the state to be read at `probeAt`, in place of any earlier such time. */
  protected abstract scheduleProbe(probeAt: number | undefined, now: number): void;

  /** The limit for a recovery, or for the calls that have piled up in a `queue`. */
  protected abstract createLimit(outage: Outage, queue: readonly Permit[] | undefined, now: number): Limit;

  /** The circuit of its own that a kind gets when it fails alone. `undefined` if this is one. */
  protected abstract setApart(kind: CallKind, now: number): Circuit | undefined;

  protected abstract isApart(kind: CallKind): boolean;

  /** A call that cannot be stopped has hung, and must be recorded as a timeout. */
  protected abstract countHung(permit: Permit, now: number): void;

  /** Calls with no time limit are piling up in a queue. */
  protected abstract noteQueue(permit: Permit): void;

  stateAt(now: number): CircuitState {
    if (this.isAnnouncing) return this.state;
    if (now >= this.reviewAt) this.review(now);
    if (this.state === 'open' && this.directive === undefined && now >= this.outage!.probeAt) {
      this.enter('half-open', now, now - this.outage!.probeAt);
    } else if (this.limit?.isSettled(now)) this.enter('closed', now);
    return this.state;
  }

  /** Counts a call that asks for admission, once however long it waits. */
  noteCall(now: number): void {
    this.outage?.noteCall(this.limit === undefined, this.settings.openFor === 'self-tuning', now);
  }

  /** If the attempt may run, `record` must hear of it. `isLastChance`: it cannot wait any longer, so it is not held. */
  admit(permit: Permit, now: number, isLastChance = false): Decision {
    if (now >= this.reviewAt) this.review(now);
    const isPlain =
      this.state === 'closed' && this.evidence.silences === undefined && this.settings.throttle === undefined;
    const decision = isPlain ? 'pass' : this.decide(permit, isLastChance, now);
    if (decision !== 'pass') return decision;
    if (this.limit !== undefined) {
      if (!permit.wasHeld) this.outage!.noteAdmitted();
      if (permit.isNested) return decision;
    }
    permit.generation = this.generation;
    this.calls.begin(permit);
    return decision;
  }

  /** How long a call that is held may wait before its last chance. A silence ends by itself. */
  holdMs({ kind, limitMs }: Permit): number {
    if (this.limit?.isShedding) return HOLD.sheddingMs;
    if (limitMs < Infinity) return Math.min(limitMs, HOLD.longestMs);
    return this.evidence.silences?.of(kind) === undefined ? HOLD.longestMs : Infinity;
  }

  /** The time until a waiting call should ask again, if that is known, unless another call ends first. */
  nextChanceMs(now: number): number | undefined {
    if (this.directive !== undefined) return Infinity;
    const ms = this.retryAfterMs(now) ?? this.probes?.nextChanceMs(now) ?? this.limit?.nextSlotMs?.(now);
    return ms === Infinity ? undefined : ms;
  }

  /** The attempt's work starts. `isWatched` is false where no wait is too long, as for a feed that may start quietly. */
  start(permit: Permit, isWatched: boolean, now: number): void {
    permit.stage = isWatched ? 'awaited' : 'unwatched';
    this.evidence.noteStart(permit, now);
  }

  /** An attempt that started has ended, or given a stream's first value. Learns from its wait, and counts no result. */
  measure(permit: Permit, kind: OutcomeKind, counted: CountedKind, now: number): void {
    permit.stage = 'measured';
    permit.latencyMs = now - permit.startedAt;
    permit.hasFinished = !isCutShort(kind);
    this.evidence.noteEnd(permit);
    if (permit.hasFinished && counted !== 'timeout') this.hear(permit, permit.latencyMs, counted, now);
    if (counted !== 'success') return;
    this.evidence.noteSuccess(permit);
    if (this.state === 'closed' && this.evidence.showsQueue(permit)) this.limitQueue(permit, now);
  }

  /** Work that its caller had given up has had its answer, which shows how long the dependency really takes. */
  measureLate(permit: Permit, now: number): void {
    this.hear(permit, now - permit.startedAt, 'success', now);
  }

  record(permit: Permit, counted: CountedKind, now: number, hints?: FailureHints): void {
    const isOwn = permit.generation === this.generation;
    permit.generation = UNCOUNTED;
    permit.outcome = counted;
    if (isOwn && isFailure(counted)) this.blame(permit, hints, now);
    if (!isOwn) return void this.limit?.onSample(permit, false, now);

    const lead = this.calls.settle(permit, stepOf(permit));
    const { settings, window } = this;
    if (this.probes !== undefined) return this.recordProbe(this.probes, permit, hints, now);
    if (permit.outcome !== 'ignore') {
      if (settings.sustainForMs > 0) this.trip.lapse?.(window, settings, now);
      const slowMs = typeof settings.trip === 'object' ? settings.trip.slowCallDuration : undefined;
      window.record(counted !== 'success', slowMs !== undefined && permit.latencyMs >= slowMs, permit.latencyMs, now);
    }
    if (this.directive !== undefined) return;
    this.throttle?.record(counted, now);
    const trip = this.trip.record(permit, lead, window, settings, now) ?? this.limit?.onSample(permit, true, now);
    if (trip !== undefined) this.tripOn(trip, causeOf(permit, hints), now);
    else if (this.limit !== undefined) this.stateAt(now);
  }

  /** Opens the circuit, for `forMs` if given and otherwise as `openFor` says. A directive prevents it. */
  open(trip: Trip, now: number, forMs?: number): void {
    if (this.directive !== undefined) return;
    this.lastTrip = { ...trip, at: Date.now() };
    const outage = this.startOutage(now);
    outage.probeAt = now + (forMs ?? this.openTimeMs(0, now));
    this.enter('open', now);
  }

  /** Moves on as if the probes had passed. Only an open or half-open circuit without a directive does. */
  recover(now: number): void {
    if (this.directive !== undefined || (this.state !== 'open' && this.state !== 'half-open')) return;
    const { recovery } = this.settings;
    const isOver = recovery === 'immediate' || (recovery === 'adaptive' && this.outage!.isStale);
    this.enter(isOver ? 'closed' : 'recovering', now);
  }

  /** Takes the directive's state until another replaces it. `undefined` closes the circuit with a clean window. */
  impose(directive: Directive | undefined, now: number, agoMs = 0): void {
    this.directive = directive;
    this.throttle = undefined;
    if (typeof directive === 'object') this.lastTrip = { ...directive, at: Date.now() };
    const state = typeof directive === 'object' ? 'open' : (directive ?? 'closed');
    if (state === 'open' || state === 'forced-open') this.startOutage(now);
    this.enter(state, now, agoMs);
  }

  /** Keeps the state and the calls in flight. The window restarts only if its shape changes. */
  configure(settings: CircuitSettings): void {
    const before = this.settings;
    this.settings = settings;
    if (JSON.stringify(before.window) !== JSON.stringify(settings.window)) this.window = createWindow(settings);
    if (JSON.stringify(before.throttle) !== JSON.stringify(settings.throttle)) this.throttle = undefined;
    if ((before.trip === 'self-tuning') !== (settings.trip === 'self-tuning')) this.trip = createTripStrategy(settings);
    this.evidence.silences = undefined;
  }

  /** Time until the next probe, or `undefined` if the circuit is not waiting for one. */
  retryAfterMs(now: number): number | undefined {
    if (this.stateAt(now) !== 'open' || this.directive !== undefined) return undefined;
    return Math.ceil(this.outage!.probeAt - now);
  }

  /** Whether the circuit is open, or all its probes are out. */
  refusesAll(now: number): boolean {
    const state = this.stateAt(now);
    return state === 'open' || state === 'forced-open' || this.probes?.hasSlot(this.settings, now) === false;
  }

  probesOut(now: number): number {
    return this.probes?.out(now) ?? 0;
  }

  admission(now: number): Admission | undefined {
    return this.limit && { share: this.outage!.share, ...this.limit.current(now) };
  }

  /** Whether admitted calls hold scarce slots, so that a call made inside one must be told apart. */
  get isRationing(): boolean {
    return this.probes !== undefined || this.limit !== undefined;
  }

  /** Whether it is closed, and failures have no lead. */
  protected get isCalm(): boolean {
    return this.state === 'closed' && this.trip.isCalm;
  }

  /** Whether a probe may go before its time. */
  protected get probesEagerly(): boolean {
    return this.settings.openFor === 'self-tuning';
  }

  /** How long the circuit stays open, after a probe that took `probeMs` to fail. A pool's target waits longer. */
  protected openTimeMs(probeMs: number, now: number): number {
    const [outage, { openFor }] = [this.outage!, this.settings];
    return openFor === 'self-tuning' ? outage.probeGapMs(now, probeMs) : backoffMs(openFor, outage.openings++);
  }

  /** An overdue call or a test has had a good answer. */
  protected closeAfterSilence(_kind: CallKind, now: number): void {
    const isOpen = this.state === 'open' || this.state === 'half-open';
    if (isOpen && this.lastTrip!.rule === 'silence' && this.directive === undefined) this.enter('closed', now);
  }

  private decide(permit: Permit, isLastChance: boolean, now: number): Decision {
    const { settings } = this;
    const mayBeEarly = this.directive === undefined && this.outage !== undefined && this.probesEagerly;
    const isOtherKind = (): boolean =>
      mayBeEarly &&
      settings.trip === 'self-tuning' &&
      this.outage!.takesOtherKind(permit.kind, this.sharesProbes(), now);
    const isEarly =
      this.stateAt(now) === 'open' && mayBeEarly && (isOtherKind() || this.outage!.takesOutOfTurn(this.sharesProbes()));
    if (isEarly) this.enter('half-open', now);
    const { state, probes, limit } = this;
    if (state === 'open' || state === 'forced-open') return 'refuse';
    if (state === 'forced-closed' || (permit.isNested && this.isRationing)) return 'pass';
    if (probes !== undefined) {
      const decision = probes.admit(permit, settings, isLastChance, () => isEarly || this.mayProbe(now), now);
      return decision === 'refuse' && isOtherKind() ? probes.send(permit, settings, now) : decision;
    }

    const silence = settings.mayWait ? this.evidence.silences?.of(permit.kind) : undefined;
    if (silence?.admit(permit, now) === 'hold') {
      if (!isLastChance) return 'hold';
      if (this.outage?.cause !== undefined) return 'refuse';
    }
    if (limit === undefined) return this.isThrottled(now) ? 'refuse' : 'pass';
    return permit.isTest ? 'pass' : limit.admit(permit, now, isLastChance);
  }

  private isThrottled(now: number): boolean {
    const { throttle, minimumCalls } = this.settings;
    return throttle !== undefined && !(this.throttle ??= new Throttle(throttle)).admit(minimumCalls, now);
  }

  /** Looks for calls that get no answer. The more calls are in flight, the less often, so the cost for each stays small. */
  private review(now: number): void {
    this.reviewAt = now + LATENCY.marginMs / 2 + this.calls.size / 100;
    const { generation, settings } = this;
    if (this.calls.size === 0 && this.evidence.silences === undefined) return;
    const overdue = findOverdue(this.calls, now);
    // Rules that a user has stated see a hang as they see any failure: call by call.
    const isCounted = !settings.watchesLatency || (this.probes !== undefined && settings.openFor !== 'self-tuning');
    if (isCounted) {
      for (const permit of findHung(overdue, now)) if (permit.generation === generation) this.countHung(permit, now);
    } else if (this.probes === undefined && this.directive === undefined) {
      const lasting = this.evidence.noteOverdue(overdue, now);
      if (lasting !== undefined) this.tripOnSilence(lasting, overdue, now);
    }
  }

  /** A silence that has lasted opens the circuit, or that of its kind if other calls succeed meanwhile. */
  private tripOnSilence(silence: Silence, overdue: readonly Permit[], now: number): void {
    const { kind } = silence;
    const alone = this.evidence.hasSucceededSince(silence.since) ? this.setApart(kind, now) : undefined;
    for (const each of silence.kinds) each.suspectedAt = now;
    for (const permit of overdue) if (permit.kind === kind) permit.stage = 'unwatched';
    (alone ?? this).tripOn(silence.verdict(now)!, { kind, type: 'hang', isSlow: true }, now);
  }

  private hear(permit: Permit, latencyMs: number, counted: CountedKind, now: number): void {
    const provesAlive = this.evidence.noteAnswer(permit, latencyMs, counted, this.outage === undefined, now);
    if (provesAlive && !isFailure(counted)) this.closeAfterSilence(permit.kind, now);
  }

  /** A failure to connect counts for all kinds. Any other belongs to its kind alone, if others are succeeding. */
  private blame(permit: Permit, hints: FailureHints | undefined, now: number): void {
    const { kind } = permit;
    if (this.settings.trip !== 'self-tuning' || hints?.connection === 'failed' || permit.isRepeat) return;
    kind.noteFailure(now);
    if (this.probes !== undefined || this.directive !== undefined) return;
    if (this.isApart(kind) || (this.evidence.failsAlone(permit) && this.setApart(kind, now))) permit.outcome = 'ignore';
  }

  private recordProbe(probes: Probes, permit: Permit, hints: FailureHints | undefined, now: number): void {
    const verdict = probes.record(permit, this.settings.probes);
    if (verdict === 'passed') return this.recover(now);
    if (verdict === undefined) return;
    const outage = this.outage!;
    const askedMs = outage.noteFailedProbe(causeOf(permit, hints), now);
    // A probe out of turn does not put off the next.
    if (now >= outage.probeAt) outage.probeAt = now + this.openTimeMs(permit.latencyMs, now);
    if (this.settings.openFor === 'self-tuning') outage.probeAt = Math.max(outage.probeAt, now + askedMs);
    this.enter('open', now);
  }

  private tripOn(trip: Trip, cause: Cause, now: number): void {
    const isFirst = this.outage === undefined;
    const mayBeBurst = this.startOutage(now).noteTrip(cause, now) && isFirst;
    this.outage!.wasOverloaded ||= cause.type === 'hang' && (this.evidence.isLate || !isFirst);
    const probesAtOnce = this.probesEagerly && (mayBeBurst || trip.rule === 'silence');
    this.open(trip, now, probesAtOnce ? 0 : undefined);
  }

  /** A queue is no outage, so the circuit goes straight to limiting the calls in flight. */
  private limitQueue(permit: Permit, now: number): void {
    if (!this.settings.watchesLatency) return;
    if (permit.limitMs === Infinity || !this.settings.mayWait) return this.noteQueue(permit);
    const [value, threshold] = [Math.round(permit.latencyMs), Math.round(lateMsOf(permit.kind, permit.limitMs))];
    this.lastTrip = { rule: 'queueing', value, threshold, at: Date.now() };
    this.startOutage(now);
    const queue = [...this.calls].filter(({ kind, stage }) => kind === permit.kind && stage === 'awaited');
    this.enter('recovering', now, 0, queue);
  }

  private startOutage(now: number): Outage {
    return (this.outage ??= new Outage(now, this.window, this.trip.usualFailureRate, this.calls.size));
  }

  private enter(to: CircuitState, now: number, agoMs = 0, queue?: readonly Permit[]): void {
    const { state: from, settings } = this;
    this.state = to;
    this.generation++;
    this.trip = createTripStrategy(settings);
    this.calls = new OrderedCusum();
    this.evidence.silences = undefined;
    this.probes = to === 'half-open' ? new Probes(this.outage!) : undefined;
    this.limit = to === 'recovering' ? this.createLimit(this.outage!, queue, now) : undefined;
    if (to === 'recovering') this.outage!.noteRecovery();
    // An open circuit keeps the window that opened it, for its snapshot.
    if (to === 'closed' || to === 'recovering') this.window = createWindow(settings);
    if (to === 'closed' || to === 'forced-closed') this.outage = this.throttle = undefined;
    if (to === 'closed') this.evidence.heardAt = now;
    this.scheduleProbe(to === 'open' && this.directive === undefined ? this.outage!.probeAt : undefined, now);
    if (from === to) return;
    this.since = Date.now() - agoMs;
    this.isAnnouncing = true;
    this.changed(from, to, now);
    this.isAnnouncing = false;
  }
}

function createTripStrategy({ trip }: CircuitSettings): TripStrategy {
  return trip === 'self-tuning' ? new SelfTuningTrip() : new StatedRules();
}
