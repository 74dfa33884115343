// Tells the circuit, the counts, the log and the listeners what became of an attempt. In a trial, the circuit hears
// only of the shadow, and all the others only of the real attempt.
import { Target } from '../breaker/target.js';
import { isFailure, type CountedKind } from '../circuit/evidence/sample.js';
import { weigh } from '../circuit/weigh.js';
import { describeFailure } from '../classify/describe-failure.js';
import { hintsOf } from '../classify/failure-hints.js';
import { isAnswer } from '../classify/outcome-kind.js';
import { CircuitOpenError, type CircuitBreakerError } from '../errors/errors.js';
import { noteSource } from '../metrics/failure-source.js';
import type { Attempt, Call } from './call.js';
import type { Outcome } from './outcome.js';

export function recordStart(attempt: Attempt): void {
  const { call, circuit, permit } = attempt;
  const { settings, now } = call;
  // The timeout puts its limit back once the work has shown that it can be stopped.
  if (settings.isTimeoutDefault && !call.adapter.isStream) permit.limitMs = Infinity;
  // A stream with no timeout may be a feed that starts quietly.
  if (attempt.shadow === undefined) circuit.start(permit, !call.adapter.isStream || settings.timeoutMs < Infinity, now);
  else permit.stage = 'unwatched';
  if (call.isShadow) return;
  circuit.counts.addInFlight(1);
  call.history?.tried.push(circuit.home);
  if (attempt.waitedMs > 0) call.core.meter.waited(attempt.waitedMs);
}

export function recordRetry({ call: { core }, circuit, turn: { number, reason } }: Attempt): void {
  circuit.counts.add('retries');
  core.meter.retried(reason!, number);
  core.emit(circuit, { type: 'retry', reason: reason!, attempt: number });
}

export function recordFallback({ core, circuit, invocation }: Call, { kind, value }: Outcome): void {
  circuit.counts.add('fallbacks');
  core.meter.fellBack(value);
  // A bug has its own line in the log, and so has a circuit that is not closed.
  const isLogged =
    kind === 'bug' || (kind === 'refused' && value instanceof CircuitOpenError && value.state !== 'closed');
  if (!isLogged) core.runtime.log.hiddenFailure(circuit.origin, invocation.config.method, value);
  if (core.runtime.isObserved) core.emit(circuit, { type: 'fallback', error: value });
}

export function recordOutcome(attempt: Attempt, outcome: Outcome): void {
  const { call, permit } = attempt;
  if (permit.stage === 'admitted') return recordUnstarted(attempt, outcome);

  const now = performance.now();
  const counted = outcome.kind === 'success' ? 'success' : weighOutcome(attempt, outcome, now);
  if (attempt.shadow === undefined) attempt.circuit.measure(permit, outcome.kind, counted, now);
  else [permit.stage, permit.latencyMs] = ['measured', now - permit.startedAt];
  if (call.settings.isTimeoutDefault && attempt.shadow === undefined) noteDefaultLimit(attempt, counted);
  if (outcome.streamEnd === undefined) recordEnd(attempt, outcome, counted, now);
  else recordFirstValue(attempt, outcome, counted, now);
}

function weighOutcome({ call, circuit, permit, isWithdrawn }: Attempt, { kind }: Outcome, now: number): CountedKind {
  return isWithdrawn ? 'ignore' : weigh(kind, permit, call.settings, call.core.settings, circuit.evidence, now);
}

function noteDefaultLimit({ call, permit: { kind, limitMs, latencyMs } }: Attempt, counted: CountedKind): void {
  if (counted === 'success' && limitMs > kind.defaultLimitMs) kind.defaultLimitMs = limitMs;
  const { core, invocation, settings } = call;
  if (latencyMs < settings.timeoutMs || limitMs < Infinity || invocation.options.skipsDefaultTimeout) return;
  core.runtime.log.noTimeout(core.name, invocation.config.method, settings.timeoutMs);
}

function recordFirstValue(attempt: Attempt, first: Outcome, counted: CountedKind, now: number): void {
  const { call, circuit } = attempt;
  const counts = call.isShadow ? undefined : circuit.counts;
  // A stream may live for hours, and must not hold a probe's slot for that long.
  if (circuit.isRationing) judge(attempt, counted, first.value, now);
  call.core.wakeWaiters(circuit);
  counts?.addFlowing(1);
  first.streamEnd!.then((end) => {
    counts?.addFlowing(-1);
    const endedAt = performance.now();
    recordEnd(attempt, end, weighOutcome(attempt, end, endedAt), endedAt);
  });
}

/** The attempt was refused, or cancelled while it waited. */
function recordUnstarted(
  { call, circuit, permit, isWithdrawn, waitedMs }: Attempt,
  { kind, refusal, value }: Outcome,
): void {
  const { core } = call;
  if (permit.generation === circuit.generation) {
    circuit.record(permit, 'ignore', call.now);
    core.wakeWaiters(circuit);
  }
  if (isWithdrawn || call.isShadow) return;
  circuit.counts.add(refusal === undefined ? 'ignored' : 'rejected');
  if (refusal && call.invocation.options.isInnermost) noteSource(value, circuit.origin);
  if (waitedMs > 0) core.meter.waited(waitedMs);
  if (refusal !== undefined) core.meter.refused(refusal);
  else if (kind === 'deadline' || kind === 'timeout') core.meter.timedOut();
  if (!core.runtime.isObserved) return;
  const error = value as CircuitBreakerError;
  core.emit(circuit, refusal ? { type: 'rejected', reason: refusal, error, waitedMs } : { type: 'ignored', waitedMs });
}

function recordEnd(attempt: Attempt, outcome: Outcome, counted: CountedKind, now: number): void {
  const { call, circuit } = attempt;
  const { kind, value } = outcome;
  if (!call.isShadow) count(attempt, outcome, counted, now);
  judge(attempt, counted, value, now);
  if (call.core.pool !== undefined && circuit.home instanceof Target && attempt.shadow === undefined)
    circuit.home.compare(circuit, attempt.permit, counted, now);
  call.core.keys?.rest(circuit.home);
  // The caller gave up on work that then got its answer, which shows how long the dependency really takes.
  if (kind === 'deadline' || kind === 'cancelled') outcome.lateEnd?.then(recordLateEnd, attempt);
}

function count(attempt: Attempt, outcome: Outcome, counted: CountedKind, now: number): void {
  const { call, circuit, waitedMs } = attempt;
  const { core } = call;
  const { kind } = outcome;
  circuit.counts.addInFlight(-1);
  if (counted === 'success') {
    const latencyMs = recordLatency(attempt, now);
    circuit.counts.addSuccess();
    if (kind === 'client-error') circuit.counts.add('clientErrors');
    if (core.runtime.isObserved) core.emit(circuit, { type: 'success', latencyMs, waitedMs });
  } else if (counted !== 'ignore' || kind === 'bug' || kind === 'deadline') {
    countFailure(attempt, outcome, counted, now);
  } else if (!attempt.isWithdrawn) {
    circuit.counts.add('ignored');
    if (core.runtime.isObserved) core.emit(circuit, { type: 'ignored', waitedMs });
  }
}

function countFailure(attempt: Attempt, { kind, value }: Outcome, counted: CountedKind, now: number): void {
  const { call, circuit, waitedMs } = attempt;
  const { core, invocation } = call;
  const latencyMs = recordLatency(attempt, now);
  const timedOut = counted === 'timeout' || kind === 'deadline';
  circuit.counts.add('failures');
  if (timedOut) {
    circuit.counts.add('timeouts');
    core.meter.timedOut();
  }
  const failure = Object.assign(describeFailure(value), { at: Date.now() });
  circuit.lastFailure = circuit.home.lastFailure = core.root.lastFailure = failure;
  if (invocation.options.isInnermost) noteSource(value, circuit.origin);
  if (kind === 'bug') core.runtime.log.bug(circuit.origin, invocation.config.method, value);
  if (core.runtime.isObserved) core.emit(circuit, { type: 'failure', latencyMs, error: value, timedOut, waitedMs });
}

function recordLatency({ call: { core }, circuit, permit: { latencyMs } }: Attempt, now: number): number {
  core.latency.record(latencyMs, now);
  core.meter.timed(latencyMs);
  circuit.hostLatency?.record(latencyMs, now);
  if (core.pool !== undefined && circuit.home instanceof Target) circuit.home.latency.record(latencyMs, now);
  return latencyMs;
}

function recordLateEnd(late: Outcome | undefined, { call, circuit, permit, shadow }: Attempt): void {
  if (late === undefined || !isAnswer(late.kind) || shadow !== undefined) return;
  circuit.measureLate(permit, performance.now());
  call.core.wakeWaiters(circuit);
}

/** Lets the result count toward the circuit's state. */
function judge({ call, circuit, permit, shadow }: Attempt, counted: CountedKind, value: unknown, now: number): void {
  if (shadow !== undefined) return;
  if (!isFailure(counted)) circuit.record(permit, counted, now);
  else {
    const hints = hintsOf(value);
    // A host that answers with a redirect is well, so the dead end belongs to this kind of call alone.
    const isElsewhere = hints.connection && call.invocation.options.wasRedirected?.(value);
    circuit.recordFailure(
      permit,
      counted,
      isElsewhere ? { ...hints, connection: undefined, noConnection: false } : hints,
      now,
    );
  }
  call.core.wakeWaiters(circuit);
}
