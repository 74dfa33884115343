// An attempt waits at its circuit's gate while the circuit is unsure, or for as long as `waitWhileOpen` says.
import type { HeldCall } from '../admission/gate.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Decision } from '../circuit/permit.js';
import { HOLD, PROBES } from '../circuit/tuning.js';
import { ask } from './ask-circuit.js';
import type { Attempt, Call } from './call.js';
import { Future } from './future.js';
import { mayQueue, QueuedAttempt } from './wait.js';

/** Most calls that may wait for one breaker with `waitWhileOpen`. */
const MOST_PATIENT = 100_000;

/** Those who are waiting go first. Returns whether some of this attempt's kind still wait. */
export function isBehindOthers(attempt: Attempt, home: CircuitEntry): boolean {
  const { call, permit } = attempt;
  home.gate.drain();
  if (!mayQueue(attempt) || home.gate.sizeOf(laneOf(call, home)) === 0) return false;
  attempt.useCircuit(home.circuitFor(permit.kind, call.now));
  call.core.representative(attempt.circuit, call.now).noteCall(call.now);
  return true;
}

/** Tells whether the attempt is admitted in the end. */
export function waitAtGate(attempt: Attempt, home: CircuitEntry, first: Decision): Future<boolean> {
  const { call } = attempt;
  const { runtime, root } = call.core;
  const mayWait = isPatient(call)
    ? !runtime.isClosing && Math.max(root.counts.queued, home.gate.size) < MOST_PATIENT
    : first === 'hold';
  if (!mayWait || !mayQueue(attempt)) return Future.of(false);
  return new HeldAttempt(attempt, home).join(
    home.gate,
    isPatient(call) ? call.waitsUntil - call.now : longestHoldMs(attempt),
  );
}

function isPatient({ now, waitsUntil }: Call): boolean {
  return now < waitsUntil;
}

function laneOf(call: Call, home: CircuitEntry): string {
  return `${isPatient(call) ? 'patient' : 'held'} ${home.kinds.of(call.invocation, call.now).name}`;
}

/** A hold is never longer than a stated timeout, and leaves the call time to succeed before its deadline. */
function longestHoldMs({ call: { settings, dueAt, now }, permit }: Attempt): number {
  const spareMs = Math.max(0, dueAt - now - 2 * permit.kind.latency.slowMs);
  return Math.min(settings.isTimeoutDefault ? Infinity : settings.timeoutMs, spareMs);
}

class HeldAttempt extends QueuedAttempt implements HeldCall {
  readonly lane: string;
  readonly isPatient: boolean;
  private isDue = false;

  constructor(
    attempt: Attempt,
    private readonly home: CircuitEntry,
  ) {
    super(attempt);
    this.lane = laneOf(attempt.call, home);
    this.isPatient = isPatient(attempt.call);
    attempt.permit.wasHeld = true;
  }

  tryPass(now: number): boolean {
    const { attempt, home, isPatient } = this;
    const { core } = attempt.call;
    // The key may have been evicted, or the target may have left its pool.
    attempt.isWithdrawn = core.peek(home.id) !== home;
    if (attempt.isWithdrawn) return this.leave(false, now);
    const isLast =
      this.isDue || (!isPatient && (this.leftMs(now) <= 0 || home.gate.sizeOf(this.lane) > HOLD.mostCalls));
    const decision = ask(attempt, home, now, isLast ? 'last-chance' : 'waiting');
    if (decision === 'pass') return this.leave(true, now);
    const mayStay = isPatient ? !isLast && !core.runtime.isClosing : decision === 'hold';
    return !mayStay && this.leave(false, now);
  }

  nextChanceMs(now: number): number {
    const chanceMs = this.judge(now).nextChanceMs(now) ?? PROBES.shortestGapMs;
    return this.isPatient ? chanceMs : Math.min(chanceMs, PROBES.shortestGapMs, this.leftMs(now));
  }

  /** The calls ahead of it take their last chance too, so that it overtakes none. */
  protected override timeUp(now: number): void {
    this.isDue = true;
    if (this.isPatient) return void this.tryPass(now);
    for (let ahead = this.previous; ahead instanceof HeldAttempt && !ahead.isDue; ahead = ahead.previous)
      ahead.isDue = true;
    this.home.gate.drain();
  }

  private leftMs(now: number): number {
    return this.arrivedAt + this.judge(now).holdMs(this.attempt.permit) - now;
  }

  private judge(now: number): CircuitEntry {
    return this.attempt.call.core.representative(this.attempt.circuit, now);
  }
}
