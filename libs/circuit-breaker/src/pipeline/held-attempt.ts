// An attempt waits at its circuit's gate while the circuit is unsure, or for as long as `waitWhileOpen` says.
import type { HeldCall } from '../admission/gate.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Decision } from '../circuit/permit.js';
import { HOLD, PROBES } from '../circuit/tuning.js';
import { ask } from './ask-circuit.js';
import type { Execution } from './execution.js';
import { Future } from './future.js';
import { mayQueue, QueuedCall } from './wait.js';

/** Most calls that may wait for one breaker with `waitWhileOpen`. */
const MOST_PATIENT = 100_000;

/** `'gone'`: the key was evicted, or the target has left its pool. */
type Verdict = 'pass' | 'refuse' | 'gone';

/** Those who are waiting go first. Returns whether some of this attempt's kind still wait. */
export function isBehindOthers(execution: Execution, home: CircuitEntry): boolean {
  home.gate.drain();
  if (!mayQueue(execution) || home.gate.sizeOf(laneOf(execution, home)) === 0) return false;
  execution.useCircuit(home.circuitFor(execution.permit!.kind, execution.now));
  execution.core.representative(execution.circuit, execution.now).noteCall(execution.now);
  return true;
}

export function waitAtGate(execution: Execution, home: CircuitEntry, first: Decision): Future<Verdict> {
  const { core, now } = execution;
  const mayWait = isPatient(execution)
    ? !core.runtime.isClosing && core.root.counts.queued < MOST_PATIENT
    : first === 'hold';
  if (!mayWait || !mayQueue(execution) || execution.cancellation !== undefined) return Future.of('refuse');
  const held = new HeldAttempt(execution, home);
  return held.join(home.gate, isPatient(execution) ? execution.waitsUntil - now : longestHoldMs(execution));
}

function isPatient({ now, waitsUntil }: Execution): boolean {
  return now < waitsUntil;
}

function laneOf(execution: Execution, home: CircuitEntry): string {
  return `${isPatient(execution) ? 'patient' : 'held'} ${home.kinds.of(execution.invocation, execution.now).name}`;
}

/** A hold is never longer than a stated timeout, and leaves the call time to succeed before its deadline. */
function longestHoldMs({ settings, dueAt, now, permit }: Execution): number {
  const ms = Math.min(
    settings.isTimeoutDefault ? Infinity : settings.timeoutMs,
    dueAt - now - 2 * permit!.kind.latency.slowMs,
  );
  return Math.max(0, ms);
}

class HeldAttempt extends QueuedCall<Verdict> implements HeldCall {
  readonly lane: string;
  readonly arrivedAt: number;
  readonly isPatient: boolean;
  private isDue = false;

  constructor(
    execution: Execution,
    private readonly home: CircuitEntry,
  ) {
    super(execution, 'refuse');
    this.lane = laneOf(execution, home);
    this.arrivedAt = execution.now;
    this.isPatient = isPatient(execution);
    execution.permit!.wasHeld = true;
  }

  tryPass(now: number): boolean {
    const { execution, home, isPatient } = this;
    const { core } = execution;
    if (core.peek(home.id) !== home) return this.leave('gone', now);
    const isLast =
      this.isDue || (!isPatient && (this.leftMs(now) <= 0 || home.gate.sizeOf(this.lane) > HOLD.mostCalls));
    const decision = ask(execution, home, now, isLast ? 'last-chance' : 'waiting');
    if (decision === 'pass') return this.leave('pass', now);
    const mayStay = isPatient ? !isLast && !core.runtime.isClosing : decision === 'hold';
    return !mayStay && this.leave('refuse', now);
  }

  nextChanceMs(now: number): number {
    const chanceMs = this.judge(now).nextChanceMs(now) ?? PROBES.shortestGapMs;
    return this.isPatient ? chanceMs : Math.min(chanceMs, PROBES.shortestGapMs, this.leftMs(now));
  }

  /** The calls ahead of it take their last chance too, so that it overtakes none. */
  protected override timeUp(now: number): void {
    this.isDue = true;
    if (this.isPatient) return void this.tryPass(now);
    for (
      let ahead = this.previous as HeldAttempt | undefined;
      ahead?.isDue === false;
      ahead = ahead.previous as HeldAttempt
    ) {
      ahead.isDue = true;
    }
    this.home.gate.drain();
  }

  private leftMs(now: number): number {
    return this.arrivedAt + this.judge(now).holdMs(this.execution.permit!) - now;
  }

  private judge(now: number): CircuitEntry {
    return this.execution.core.representative(this.execution.circuit, now);
  }
}
