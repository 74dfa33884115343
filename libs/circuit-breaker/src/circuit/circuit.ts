import type { FailureHints } from '../classify/failure-hints.js';
import { isAnswer, isCutShort, type OutcomeKind } from '../classify/outcome-kind.js';
import type { CircuitSettings } from '../config/settings.js';
import type { CircuitState, Override } from '../errors/circuit-state.js';
import { AnswerWatch } from './answer-watch.js';
import { Outage } from './outage.js';
import { UNCOUNTED, type CountedKind, type Permit, type Trip } from './permit.js';
import { Probes } from './probes.js';
import { lateMsOf } from './queue-detector.js';
import { AdaptiveRecovery } from './recovery/adaptive-recovery.js';
import type { Admission, Recovery } from './recovery/recovery.js';
import { SteppedRecovery } from './recovery/stepped-recovery.js';
import { Throttle } from './throttle.js';
import { SelfTuningTrip } from './trip/self-tuning-trip.js';
import { StatedRules } from './trip/stated-rules.js';
import type { TripStrategy } from './trip/trip-strategy.js';
import { createWindow, type Window } from './window.js';

/** A state imposed from outside: an override, or the reason why a gauge holds the circuit open. */
export type Directive = Override | Trip;

/** A call that finds a probe out may wait at least this long, for its result and then for a slot. */
const PROBE_WAIT_MS = 4000;
/** How often a waiting call asks again, where no better time is known. */
const POLL_MS = 250;

/**
 * The state machine: `admit`, `start`, then `record`. It has no timers: time passes when someone asks, with `now` from
 * the monotonic clock. Each change of state starts a generation, and a result counts only in the one in which its call
 * began.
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
  readonly answers = new AnswerWatch();

  private state: CircuitState = 'closed';
  private trip: TripStrategy;
  private probes: Probes | undefined = undefined;
  private recovery: Recovery | undefined = undefined;
  private throttle: Throttle | undefined = undefined;

  constructor(private settings: CircuitSettings) {
    this.window = createWindow(settings);
    this.trip = createTripStrategy(settings);
  }

  /** Called last in every transition, so it may use the circuit. */
  protected abstract changed(from: CircuitState, to: CircuitState, now: number): void;

  /** Asked before a free probe slot is given out. */
  protected abstract mayProbe(now: number): boolean;

  /** Asks for `stepSilence` to be called after `ms`. */
  protected abstract scheduleSilenceStep(ms: number, now: number): void;

  stateAt(now: number): CircuitState {
    if (this.state === 'open' && this.directive === undefined && now >= this.outage!.probeAt) {
      this.enter('half-open', now, now - this.outage!.probeAt);
    } else if (this.recovery?.isOver(now)) {
      this.enter('closed', now);
    }
    return this.state;
  }

  /** Counts a call that asks for admission, once however long it waits. */
  noteCall(): void {
    this.answers.silence.calls++;
    this.outage?.noteCall(this.recovery === undefined);
  }

  /** Whether the attempt may run. If so, `record` must hear of it. `isLastChance`: it cannot wait any longer. */
  admit(permit: Permit, now: number, isLastChance = false): boolean {
    const state = this.stateAt(now);
    if (state === 'open' || state === 'forced-open') return false;
    if (this.probes !== undefined) {
      if (!permit.isNested && !this.admitProbe(this.probes, permit, now)) return false;
    } else if (state !== 'forced-closed') {
      if (permit.isNested && this.recovery !== undefined) return true;
      if (!this.admitInSilence(now) && !isLastChance) return false;
      if (this.recovery === undefined ? this.isThrottled(now) : !this.recovery.admit(permit, now)) return false;
      this.trip.begin?.(permit, now);
    }
    permit.generation = this.generation;
    return true;
  }

  /** How long a call that was not admitted may wait, behind `waiting` others. It waits while the circuit is unsure, and not once it is sure. */
  maxWaitMs(waiting: number, now: number): number {
    if (!this.settings.mayWait) return 0;
    if (this.probes !== undefined) {
      const isAwaited = now < this.probes.overdueAt && this.probes.out(now) > 0;
      return isAwaited ? Math.max(PROBE_WAIT_MS, this.probes.overdueAt - now) : 0;
    }
    const { stepMs } = this.answers.silence;
    return this.recovery?.maxWaitMs?.(waiting, now) ?? (stepMs === undefined ? 0 : 8 * stepMs);
  }

  /** How much longer a call may wait once its time is up. */
  extraWaitMs(arrivedAt: number, now: number): number {
    return this.recovery?.renewsWait?.(arrivedAt) ? this.answers.heardAt + this.maxWaitMs(0, now) - now : 0;
  }

  /** The time until a waiting call should ask again, unless another call ends first. */
  nextChanceMs(now: number): number {
    if (this.directive !== undefined) return Infinity;
    const untilOverdueMs =
      this.probes !== undefined && now < this.probes.overdueAt ? this.probes.overdueAt - now : POLL_MS;
    return this.retryAfterMs(now) ?? Math.min(POLL_MS, untilOverdueMs, this.recovery?.nextSlotMs?.(now) ?? POLL_MS);
  }

  /** Whether the newest waiting call should go first, since the oldest would be admitted only to give up. */
  get isOverloaded(): boolean {
    return this.recovery?.isAtLimit ?? false;
  }

  /** A call was refused. */
  noteRefusal(): void {
    this.recovery?.noteRefusal?.();
  }

  /** The attempt's work starts. `isWatched` is false where no wait is too long, as for a feed that may start quietly. */
  start(permit: Permit, isWatched: boolean, now: number): void {
    permit.startedAt = now;
    this.answers.noteStart(permit, isWatched && permit.generation === this.generation, now);
  }

  /** An attempt that started has ended, or given a stream's first value. Says how its wait counts, and records none. */
  measure(permit: Permit, kind: OutcomeKind, counted: CountedKind, now: number): void {
    permit.latencyMs = now - permit.startedAt;
    permit.hasFinished = !isCutShort(kind);
    this.answers.noteEnd(permit, kind, counted, this.outage === undefined, now);
    if (isAnswer(kind)) this.recovery?.noteAnswer?.(permit);
    const { watchesLatency, recovery } = this.settings;
    const mayLimit = this.state === 'closed' && watchesLatency && recovery === 'adaptive';
    if (mayLimit && isAnswer(kind) && this.answers.isQueueGrowing(permit)) this.startLimiting(permit, now);
  }

  record(permit: Permit, kind: CountedKind, now: number, hints?: FailureHints): void {
    if (permit.generation !== this.generation) return;
    permit.generation = UNCOUNTED;
    const { settings, probes } = this;
    const latencyMs = permit.latencyMs ?? now - permit.startedAt;
    // A dependency that asks not to be retried has named no time.
    const askedMs = Number.isFinite(hints?.retryAfterMs) ? hints!.retryAfterMs! : 0;
    if (probes !== undefined) {
      if (kind !== 'success' && kind !== 'ignore') this.reopen(kind === 'timeout', latencyMs, askedMs, now);
      else if (probes.record(permit, kind, settings.probes)) this.recover(now);
      return;
    }
    if (kind !== 'ignore') {
      if (settings.sustainForMs > 0) this.trip.lapse?.(this.window, settings, now);
      const isSlow = typeof settings.trip === 'object' && latencyMs >= (settings.trip.slowCallDuration ?? Infinity);
      this.window.record(kind !== 'success', isSlow, latencyMs, now);
    }
    if (this.directive !== undefined) return;
    this.throttle?.record(kind, now);
    const trip = this.trip.record(permit, kind, this.window, settings, now) ?? this.recovery?.record(permit, kind, now);
    if (trip !== undefined) {
      this.lastTrip = { ...trip, at: Date.now() };
      this.reopen(kind === 'timeout', 0, askedMs, now);
    } else if (this.recovery !== undefined) this.stateAt(now);
  }

  /** Opens the circuit, for `forMs` if given and otherwise as `openFor` says. A directive prevents it. */
  open(trip: Trip, now: number, forMs?: number): void {
    if (this.directive !== undefined) return;
    this.lastTrip = { ...trip, at: Date.now() };
    if (forMs === undefined) return this.reopen(trip.rule === 'silence', 0, 0, now);
    this.startOutage(now).probeAt = now + forMs;
    this.enter('open', now);
  }

  /** Moves on as if the probes had passed. Only an open or half-open circuit without a directive does. */
  recover(now: number): void {
    if (this.directive !== undefined || (this.state !== 'open' && this.state !== 'half-open')) return;
    this.enter(this.settings.recovery === 'immediate' ? 'closed' : 'recovering', now);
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
    if (!settings.watchesLatency) this.answers.silence.noteAnswer();
  }

  /** Time until the next probe, or `undefined` if the circuit is not waiting for one. */
  retryAfterMs(now: number): number | undefined {
    if (this.stateAt(now) !== 'open' || this.directive !== undefined) return undefined;
    return Math.ceil(this.outage!.probeAt - now);
  }

  /** Whether no call at all would be admitted now. */
  refusesAll(now: number): boolean {
    const state = this.stateAt(now);
    return state === 'open' || state === 'forced-open' || this.probes?.hasSlot(this.settings.probes, now) === false;
  }

  probesOut(now: number): number {
    return this.probes?.out(now) ?? 0;
  }

  admission(now: number): Admission | undefined {
    return this.recovery?.admission(now);
  }

  /** Whether admitted calls hold scarce slots, so that a call made inside one must be told apart. */
  get isRationing(): boolean {
    return this.probes !== undefined || this.recovery !== undefined;
  }

  /** Whether calls are being held back because the dependency has stopped answering. */
  get isSilent(): boolean {
    return this.answers.silence.stepMs !== undefined;
  }

  /** For a circuit that is one of thousands, between its calls. It changes no decision. */
  shrink(): void {
    this.trip.shrink?.();
    this.answers.silence.shrink();
  }

  protected stepSilence(now: number): void {
    const { silence } = this.answers;
    if (!this.isSilent) return;
    const trip = silence.step();
    if (trip === undefined) this.scheduleSilenceStep(silence.stepMs!, now);
    else this.open(trip, now);
  }

  /** How long a self-tuned open time lasts. A pool's target waits longer. */
  protected openTimeMs(probeMs: number, askedMs: number, now: number): number {
    return this.outage!.openTimeMs(this.settings, probeMs, askedMs, now);
  }

  private admitInSilence(now: number): boolean {
    const { silence } = this.answers;
    if (this.settings.watchesLatency && silence.begins(now)) this.scheduleSilenceStep(silence.stepMs!, now);
    return silence.admit();
  }

  private isThrottled(now: number): boolean {
    const { throttle, minimumCalls } = this.settings;
    return throttle !== undefined && !(this.throttle ??= new Throttle(throttle)).admit(minimumCalls, now);
  }

  /** With a self-tuned open time, a probe that is overdue runs on, but holds up neither callers nor the next probe. */
  private admitProbe(probes: Probes, permit: Permit, now: number): boolean {
    if (!probes.hasSlot(this.settings.probes, now) || !this.mayProbe(now)) return false;
    const outage = this.outage!;
    const baseline = this.answers.baselineOf(permit.method);
    outage.isHang ||= now >= probes.nextAt;
    const patienceMs = outage.probePatienceMs(baseline);
    const isTuned = this.settings.openFor === 'self-tuning' && baseline.answers > 0;
    probes.take(permit, now + patienceMs, isTuned ? now + Math.max(patienceMs, outage.probeIntervalMs(now)) : Infinity);
    return true;
  }

  /** A queue is no outage, so the circuit goes straight to limiting the calls in flight. */
  private startLimiting(permit: Permit, now: number): void {
    const [value, threshold] = [Math.round(permit.latencyMs!), Math.round(lateMsOf(permit))];
    this.lastTrip = { rule: 'queueing', value, threshold, at: Date.now() };
    this.startOutage(now).noteQueue(permit, this.answers.inFlight);
    this.enter('recovering', now);
  }

  private startOutage(now: number): Outage {
    this.outage ??= new Outage(now, this.window, this.trip.usualFailureRate, this.answers.silence.calls);
    this.outage.isOverload ||= this.answers.suggestsOverload;
    return this.outage;
  }

  private reopen(isHang: boolean, probeMs: number, askedMs: number, now: number): void {
    const outage = this.startOutage(now);
    outage.isHang = isHang;
    outage.probeAt = now + this.openTimeMs(probeMs, askedMs, now);
    this.enter('open', now);
  }

  private enter(to: CircuitState, now: number, agoMs = 0): void {
    const from = this.state;
    const { settings } = this;
    this.state = to;
    this.generation++;
    this.trip = createTripStrategy(settings);
    this.answers.restart(to === 'closed', now);
    this.probes = to === 'half-open' ? new Probes() : undefined;
    this.recovery = to === 'recovering' ? this.createRecovery(this.outage!, now) : undefined;
    // An open circuit keeps the window that opened it, for its snapshot.
    if (to === 'closed' || to === 'recovering') this.window = createWindow(settings);
    if (to === 'closed' || to === 'forced-closed') this.outage = this.throttle = undefined;
    if (from === to) return;
    this.since = Date.now() - agoMs;
    this.changed(from, to, now);
  }

  private createRecovery(outage: Outage, now: number): Recovery {
    const { recovery } = this.settings;
    if (typeof recovery === 'object') return new SteppedRecovery(recovery, now);
    const adaptive = new AdaptiveRecovery(outage, this.answers.meanMs, now);
    outage.recoveries++;
    return adaptive;
  }
}

function createTripStrategy({ trip }: CircuitSettings): TripStrategy {
  return trip === 'self-tuning' ? new SelfTuningTrip() : new StatedRules();
}
