// Tells the circuit, the counts, the log and the listeners what became of an attempt.
import { Target } from '../breaker/target.js';
import { isFailure, type CountedKind } from '../circuit/evidence/sample.js';
import { weigh } from '../circuit/weigh.js';
import { describeFailure } from '../classify/describe-failure.js';
import { hintsOf } from '../classify/failure-hints.js';
import { isAnswer } from '../classify/outcome-kind.js';
import { CircuitOpenError, type CircuitBreakerError } from '../errors/errors.js';
import type { Execution } from './execution.js';
import type { Outcome } from './outcome.js';

export function recordStart({ circuit, permit, history, adapter, settings, now }: Execution): void {
  circuit.counts.addInFlight(1);
  history?.tried.push(circuit.home);
  if (settings.isTimeoutDefault) permit!.limitMs = Infinity;
  // A stream with no timeout may be a feed that starts quietly.
  circuit.start(permit!, !adapter.isStream || settings.timeoutMs < Infinity, now);
}

export function recordRetry({ core, circuit, attempt, retryReason }: Execution): void {
  circuit.counts.add('retries');
  core.meter.retried(retryReason!, attempt);
  core.emit(circuit, { type: 'retry', reason: retryReason!, attempt });
}

export function recordFallback({ core, circuit, invocation }: Execution, { kind, value }: Outcome): void {
  circuit.counts.add('fallbacks');
  core.meter.fellBack(value);
  // A bug has its own line in the log, and so has a circuit that is not closed.
  const isLogged =
    kind === 'bug' || (kind === 'refused' && value instanceof CircuitOpenError && value.state !== 'closed');
  if (!isLogged) core.runtime.log.hiddenFailure(core.name, invocation.config.method, value);
  if (core.runtime.isObserved) core.emit(circuit, { type: 'fallback', error: value });
}

export function recordOutcome(execution: Execution, outcome: Outcome): void {
  const { core, circuit, settings } = execution;
  const permit = execution.permit!;
  if (permit.stage === 'admitted') return recordUnstarted(execution, outcome);

  const now = performance.now();
  const counted = weigh(outcome.kind, permit, settings, core.settings, circuit.evidence, now);
  circuit.measure(permit, outcome.kind, counted, now);
  if (settings.isTimeoutDefault) noteDefaultLimit(execution, counted);
  if (outcome.streamEnd === undefined) recordEnd(execution, outcome, counted, now);
  else recordFirstValue(execution, outcome, counted, now);
}

function noteDefaultLimit({ core, invocation, settings, permit }: Execution, counted: CountedKind): void {
  const { kind, limitMs, latencyMs } = permit!;
  if (counted === 'success' && limitMs > kind.defaultLimitMs) kind.defaultLimitMs = limitMs;
  if (limitMs < Infinity || latencyMs < settings.timeoutMs || invocation.options.skipsDefaultTimeout) return;
  core.runtime.log.noTimeout(core.name, invocation.config.method, settings.timeoutMs);
}

function recordFirstValue(execution: Execution, first: Outcome, counted: CountedKind, now: number): void {
  const { core, circuit, settings, permit } = execution;
  // A stream may live for hours, and must not hold a probe's slot for that long.
  if (circuit.isRationing) judge(execution, counted, first.value, now);
  core.wakeWaiters(circuit);
  circuit.counts.addFlowing(1);
  first.streamEnd!.then((end) => {
    circuit.counts.addFlowing(-1);
    const endedAt = performance.now();
    recordEnd(execution, end, weigh(end.kind, permit!, settings, core.settings, circuit.evidence, endedAt), endedAt);
  });
}

/** The attempt was refused, or cancelled while it waited. */
function recordUnstarted({ core, circuit, permit, now }: Execution, { kind, refusal, value }: Outcome): void {
  if (permit!.generation === circuit.generation) {
    circuit.record(permit!, 'ignore', now);
    core.wakeWaiters(circuit);
  }
  if (kind === 'withdrawn') return;
  circuit.counts.add(refusal === undefined ? 'ignored' : 'rejected');
  if (refusal !== undefined) core.meter.refused(refusal);
  else if (kind === 'deadline' || kind === 'timeout') core.meter.timedOut();
  if (!core.runtime.isObserved) return;
  core.emit(
    circuit,
    refusal ? { type: 'rejected', reason: refusal, error: value as CircuitBreakerError } : { type: 'ignored' },
  );
}

function recordEnd(execution: Execution, outcome: Outcome, counted: CountedKind, now: number): void {
  const { core, circuit } = execution;
  const { kind, value } = outcome;
  circuit.counts.addInFlight(-1);
  if (counted === 'success') recordSuccess(execution, kind === 'client-error', now);
  else if (counted !== 'ignore' || kind === 'bug' || kind === 'deadline')
    recordFailure(execution, outcome, counted, now);
  else if (kind !== 'withdrawn') {
    circuit.counts.add('ignored');
    if (core.runtime.isObserved) core.emit(circuit, { type: 'ignored' });
  }
  judge(execution, counted, value, now);
  if (core.pool !== undefined && circuit.home instanceof Target)
    circuit.home.compare(circuit, execution.permit!, counted, now);
  core.keys?.rest(circuit.home);
  // The caller gave up on work that then got its answer, which shows how long the dependency really takes.
  if (kind === 'deadline' || kind === 'cancelled') outcome.lateEnd?.then(recordLateEnd, execution);
}

function recordSuccess(execution: Execution, isClientError: boolean, now: number): void {
  const { core, circuit } = execution;
  const latencyMs = recordLatency(execution, now);
  circuit.counts.addSuccess();
  if (isClientError) circuit.counts.add('clientErrors');
  if (core.runtime.isObserved) core.emit(circuit, { type: 'success', latencyMs });
}

function recordFailure(execution: Execution, { kind, value }: Outcome, counted: CountedKind, now: number): void {
  const { core, circuit, invocation } = execution;
  const latencyMs = recordLatency(execution, now);
  const timedOut = counted === 'timeout' || kind === 'deadline';
  circuit.counts.add('failures');
  if (timedOut) {
    circuit.counts.add('timeouts');
    core.meter.timedOut();
  }
  circuit.lastFailure =
    circuit.home.lastFailure =
    core.root.lastFailure =
      Object.assign(describeFailure(value), { at: Date.now() });
  if (kind === 'bug') core.runtime.log.bug(core.name, invocation.config.method, value);
  if (core.runtime.isObserved) core.emit(circuit, { type: 'failure', latencyMs, error: value, timedOut });
}

function recordLatency({ core, circuit, permit }: Execution, now: number): number {
  const latencyMs = permit!.latencyMs;
  core.latency.record(latencyMs, now);
  core.meter.timed(latencyMs);
  circuit.hostLatency?.record(latencyMs, now);
  if (core.pool !== undefined && circuit.home instanceof Target) circuit.home.latency.record(latencyMs, now);
  return latencyMs;
}

function recordLateEnd(late: Outcome | undefined, { core, circuit, permit }: Execution): void {
  if (late === undefined || !isAnswer(late.kind)) return;
  circuit.measureLate(permit!, performance.now());
  core.wakeWaiters(circuit);
}

/** Lets the result count toward the circuit's state. */
function judge(
  { core, circuit, permit, invocation }: Execution,
  counted: CountedKind,
  value: unknown,
  now: number,
): void {
  if (!isFailure(counted)) circuit.record(permit!, counted, now);
  else {
    let hints = hintsOf(value);
    // A host that answers with a redirect is well, so the dead end belongs to this kind of call alone.
    if (hints.connection && invocation.options.wasRedirected?.(value))
      hints = { ...hints, connection: undefined, noConnection: false };
    circuit.recordFailure(permit!, counted, hints, now);
  }
  core.wakeWaiters(circuit);
}
