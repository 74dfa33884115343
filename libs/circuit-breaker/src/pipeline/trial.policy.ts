// With `observeOnly`, the work starts at once. A shadow of the attempt meets the circuit, the limits and the default
// timeout in its place, and is given the work's outcome. So they go through the very states that enforcing would cause.
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { CallKind } from '../circuit/evidence/call-kind.js';
import { Permit } from '../circuit/permit.js';
import { isAnswer } from '../classify/outcome-kind.js';
import { Attempt, Call, type Adapter, type AttemptStep, type Run, type Turn } from './call.js';
import { Cancellation, OnCancel } from './cancellation.js';
import { withCircuit } from './circuit.policy.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { recordOutcome, recordRetry } from './record.js';

/** A shadow that has waited for longer than this would have met the dependency as a later call did. */
const OWN_OUTCOME_MS = 1000;
/** Nothing slows a consumer down in a trial, so with `waitWhileOpen` each job of an outage would stay in memory. */
const MOST_PATIENT_SHADOWS = 1000;

/** What one real attempt met. It keeps no answer. */
interface Recording {
  readonly startedAt: number;
  readonly result: Future<{ outcome: Outcome; latencyMs: number }>;
}

const latestRecordings = new WeakMap<CallKind, Recording>();
const patientShadows = new WeakMap<BreakerCore, number>();

export function withTrial(
  call: Call,
  cancellation: Cancellation,
  turn: Turn,
  limits: AttemptStep,
  next: AttemptStep,
): Future<Outcome> {
  const trial = new Trial(call, cancellation, turn, next);
  const shadowCall = new ShadowCall(call, trial);
  const dismissal = new Cancellation(shadowCall);
  const verdict = withCircuit(shadowCall, dismissal, turn, (shadow) => limits((trial.shadow = shadow)));
  // A key that names no target of the pool is a mistake in the set-up, which a trial must not hide.
  if (!trial.hasStarted && call.core.peek(call.invocation.key) === undefined) return verdict;
  const wouldWait = !trial.hasStarted && !verdict.isResolved;
  const { attempt, result } = trial.start(shadowCall.circuit);
  const { counts } = attempt.circuit;
  if (wouldWait) counts.addToTrial('wouldHold');
  if (wouldWait && call.now < call.waitsUntil && !findRoom(call.core, verdict)) {
    dismissal.cancel(noVerdict());
    return result;
  }
  verdict.then(({ refusal }) => {
    if (trial.shadow?.cancellation.outcome !== undefined) counts.addToTrial('wouldTimeOut');
    if (refusal === undefined || attempt.isWithdrawn) return;
    counts.addToTrial('wouldRefuse');
    result.then(({ kind }) => isAnswer(kind) && counts.addToTrial('wouldRefuseButSucceeded'));
  });
  return result;
}

/** Whether one more shadow with `waitWhileOpen` may stay until its verdict. */
function findRoom(core: BreakerCore, verdict: Future<Outcome>): boolean {
  const count = patientShadows.get(core) ?? 0;
  if (count >= MOST_PATIENT_SHADOWS) return false;
  patientShadows.set(core, count + 1);
  verdict.then(() => void patientShadows.set(core, patientShadows.get(core)! - 1));
  return true;
}

function noVerdict(): Outcome {
  return new Outcome('ignore', undefined, true);
}

class ShadowCall extends Call {
  constructor(call: Call, trial: Trial) {
    super(call.invocation, trial);
    this.history = call.history;
    this.deadline = call.deadline;
    this.waitsUntil = call.waitsUntil;
  }

  override get isShadow(): boolean {
    return true;
  }
}

/** One attempt and its shadow. It is the shadow's adapter, which plays a recording back in place of the work. */
class Trial implements Adapter {
  readonly isStream: boolean;
  shadow: Attempt | undefined = undefined;
  private real: { attempt: Attempt; result: Future<Outcome>; recording: Recording } | undefined = undefined;

  constructor(
    private readonly call: Call,
    private readonly cancellation: Cancellation,
    private readonly turn: Turn,
    private readonly next: AttemptStep,
  ) {
    this.isStream = call.adapter.isStream;
  }

  get hasStarted(): boolean {
    return this.real !== undefined;
  }

  /** Starts the work, if it has not been. Where a whole pool would refuse, the targets take turns. */
  start(asked: CircuitEntry): NonNullable<Trial['real']> {
    if (this.real !== undefined) return this.real;
    const { call, turn } = this;
    const { core, invocation } = call;
    const circuit = (call.circuit = asked === core.root ? (core.pool?.next() ?? asked) : asked);
    const startedAt = (call.now = performance.now());
    const permit = new Permit(invocation, circuit.kinds.of(invocation, startedAt), Infinity, startedAt);
    const attempt = new Attempt(call, this.cancellation, turn, circuit, permit);
    attempt.shadow = this.shadow ?? attempt;
    if (turn.reason !== undefined) recordRetry(attempt);
    const result = this.next(attempt).then((outcome) => (recordOutcome(attempt, outcome), outcome));
    const recording = {
      startedAt,
      result: result.then((outcome) => ({ outcome: withoutAnswer(outcome), latencyMs: permit.latencyMs })),
    };
    latestRecordings.set(permit.kind, recording);
    return (this.real = { attempt, result, recording });
  }

  run(shadow: Run): Future<Outcome> {
    const { call } = shadow;
    const isDelayed = this.hasStarted;
    // The trial has ended while the shadow waited, and its recording must not decide the fate of real calls.
    if (isDelayed && !call.core.settings.observeOnly) {
      shadow.isWithdrawn = true;
      return Future.of(noVerdict());
    }
    const { attempt, recording: own } = this.start(shadow.circuit);
    const startedAt = call.now;
    const recording = startedAt - own.startedAt < OWN_OUTCOME_MS ? own : latestRecordings.get(attempt.permit.kind)!;
    shadow.controller = attempt.controller;
    attempt.onSignal ??= () => shadow.onSignal?.();

    const played = new Future<Outcome>();
    shadow.cancellation.awaited = new OnCancel((outcome) => played.resolve(outcome));
    recording.result.then(({ outcome, latencyMs }) => {
      shadow.isWithdrawn = attempt.isWithdrawn;
      const leftMs = isDelayed ? Math.round(startedAt + latencyMs - (call.now = performance.now())) : 0;
      if (leftMs > 0) call.setTimer(leftMs, () => played.resolve(outcome));
      else played.resolve(outcome);
    });
    return played;
  }
}

function withoutAnswer({ kind, value, isThrown, streamEnd, lateEnd }: Outcome): Outcome {
  return Object.assign(new Outcome(kind, isAnswer(kind) ? undefined : value, isThrown), { streamEnd, lateEnd });
}
