import type { CircuitState, Override } from '../errors/circuit-state.js';
import type { CircuitSettings } from '../config/settings.js';
import { AdaptiveRecovery } from './recovery/adaptive-recovery.js';
import type { TripStrategy } from './trip/trip-strategy.js';
import { Outage } from './outage.js';
import { Probes } from './probes.js';
import type { Admission, Recovery } from './recovery/recovery.js';
import { SelfTuningTrip } from './trip/self-tuning-trip.js';
import { StatedRules } from './trip/stated-rules.js';
import { SteppedRecovery } from './recovery/stepped-recovery.js';
import { Throttle } from './throttle.js';
import { UNCOUNTED, type Result, type Permit, type Trip } from './permit.js';
import { createWindow, type Window } from './window.js';

/** A state imposed from outside: an override, or the reason why a gauge holds the circuit open. */
export type Directive = Override | Trip;

/**
 * The state machine. It has no timers: time passes when someone asks, with `now` from the monotonic clock.
 * Each change of state starts a generation, and a result counts only in the generation in which its call began.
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

  private state: CircuitState = 'closed';
  private judge: TripStrategy;
  private probes: Probes | undefined = undefined;
  private recovery: Recovery | undefined = undefined;
  private throttle: Throttle | undefined = undefined;

  constructor(private settings: CircuitSettings) {
    this.window = createWindow(settings);
    this.judge = createJudge(settings);
  }

  /** Called last in every transition, so it may use the circuit. */
  protected abstract changed(from: CircuitState, to: CircuitState, now: number): void;

  /** Asked before a free probe slot is given out. */
  protected abstract mayProbe(now: number): boolean;

  stateAt(now: number): CircuitState {
    if (this.state === 'open' && this.directive === undefined && now >= this.outage!.probeAt) {
      this.enter('half-open', now, now - this.outage!.probeAt);
    } else if (this.recovery?.isOver(now)) {
      this.enter('closed', now);
    }
    return this.state;
  }

  /** Whether the attempt may run. If so, `record` must hear of it. */
  admit(permit: Permit, now: number): boolean {
    if (this.state !== 'closed') return this.admitUnclosed(permit, now);
    if (this.isThrottled(now)) return false;
    permit.generation = this.generation;
    this.judge.begin(permit, now);
    return true;
  }

  record(permit: Permit, result: Result, now: number): void {
    if (permit.generation !== this.generation) return;
    permit.generation = UNCOUNTED;
    if (this.probes !== undefined) return this.recordProbe(this.probes, permit, result, now);

    const { settings } = this;
    if (result !== 'ignore') {
      if (settings.sustainForMs > 0) this.judge.lapse?.(this.window, settings, now);
      const latencyMs = now - permit.startedAt;
      const slow = typeof settings.trip === 'object' && latencyMs >= (settings.trip.slowCallDuration ?? Infinity);
      this.window.record(result !== 'success', slow, latencyMs, now);
    }
    if (this.directive !== undefined) return;
    this.throttle?.record(result, now);
    const trip =
      this.judge.record(permit, result, this.window, settings, now) ?? this.recovery?.record(permit, result, now);
    if (trip !== undefined) this.open(trip, now);
    else if (this.recovery !== undefined) this.stateAt(now);
  }

  /** Opens the circuit, for `forMs` if given and otherwise as `openFor` says. A directive prevents it. */
  open(trip: Trip, now: number, forMs?: number): void {
    if (this.directive !== undefined) return;
    this.lastTrip = { ...trip, at: Date.now() };
    this.reopen(now, forMs);
  }

  /** Moves on as if the probes had passed. Only an open or half-open circuit without a directive does. */
  recover(now: number): void {
    if (this.directive !== undefined || (this.state !== 'open' && this.state !== 'half-open')) return;
    this.enter(this.settings.recovery === 'immediate' ? 'closed' : 'recovering', now);
  }

  /** Takes the directive's state until another replaces it. `undefined` closes the circuit with a clean window. */
  impose(directive: Directive | undefined, now: number): void {
    this.directive = directive;
    this.throttle = undefined;
    if (typeof directive === 'object') this.lastTrip = { ...directive, at: Date.now() };
    const state = typeof directive === 'object' ? 'open' : (directive ?? 'closed');
    if (state === 'open' || state === 'forced-open') this.outage ??= this.startOutage(now);
    this.enter(state, now);
  }

  /** Keeps the state and the calls in flight. The window restarts only if its shape changes. */
  configure(settings: CircuitSettings): void {
    const before = this.settings;
    this.settings = settings;
    if (JSON.stringify(before.window) !== JSON.stringify(settings.window)) this.window = createWindow(settings);
    if (JSON.stringify(before.throttle) !== JSON.stringify(settings.throttle)) this.throttle = undefined;
    if ((before.trip === 'self-tuning') !== (settings.trip === 'self-tuning')) this.judge = createJudge(settings);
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

  /** For a circuit that is one of thousands, between its calls. It changes no decision. */
  protected shrink(): void {
    this.judge.shrink?.();
  }

  private admitUnclosed(permit: Permit, now: number): boolean {
    const state = this.stateAt(now);
    if (state === 'closed') return this.admit(permit, now);
    this.outage?.noteCall(this.recovery === undefined);
    if (this.probes !== undefined) {
      if (!permit.nested) {
        if (!this.probes.hasSlot(this.settings.probes, now) || !this.mayProbe(now)) return false;
        this.probes.take(permit);
      }
    } else if (this.recovery !== undefined) {
      if (permit.nested) return true;
      if (!this.recovery.admit(permit, now)) return false;
      this.judge.begin(permit, now);
    } else if (state !== 'forced-closed') {
      return false;
    }
    permit.generation = this.generation;
    return true;
  }

  private isThrottled(now: number): boolean {
    const { throttle, minimumCalls } = this.settings;
    return throttle !== undefined && !(this.throttle ??= new Throttle(throttle)).admit(minimumCalls, now);
  }

  private recordProbe(probes: Probes, permit: Permit, result: Result, now: number): void {
    probes.giveBack(permit);
    if (result === 'failure' || result === 'timeout') this.reopen(now, undefined, now - permit.startedAt);
    else if (result === 'success' && !permit.nested && ++probes.passed >= this.settings.probes) this.recover(now);
  }

  private startOutage(now: number): Outage {
    return new Outage(now, this.window, this.judge.usual?.());
  }

  private reopen(now: number, forMs?: number, probeMs = 0): void {
    (this.outage ??= this.startOutage(now)).scheduleProbe(this.settings, now, forMs, probeMs);
    this.enter('open', now);
  }

  private enter(to: CircuitState, now: number, agoMs = 0): void {
    const from = this.state;
    const { settings } = this;
    this.state = to;
    this.generation++;
    this.judge.restart();
    this.probes = to === 'half-open' ? new Probes() : undefined;
    this.recovery = to === 'recovering' ? createRecovery(settings, this.outage!, now) : undefined;
    // An open circuit keeps the window that opened it, for its snapshot.
    if (to === 'closed' || to === 'recovering') this.window = createWindow(settings);
    if (to === 'closed' || to === 'forced-closed') this.outage = this.throttle = undefined;
    if (from === to) return;
    this.since = Date.now() - agoMs;
    this.changed(from, to, now);
  }
}

function createJudge({ trip }: CircuitSettings): TripStrategy {
  return trip === 'self-tuning' ? new SelfTuningTrip() : new StatedRules();
}

function createRecovery({ recovery }: CircuitSettings, outage: Outage, now: number): Recovery {
  return typeof recovery === 'object'
    ? new SteppedRecovery(recovery, now)
    : new AdaptiveRecovery(outage.usual, outage.recoveries++ > 0, now);
}
