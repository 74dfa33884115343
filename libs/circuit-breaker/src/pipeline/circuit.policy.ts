import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { Permit, type Decision } from '../circuit/permit.js';
import { ask, circuitRefusal } from './ask-circuit.js';
import { Attempt, type AttemptStep, type Call, type Turn } from './call.js';
import type { Cancellation } from './cancellation.js';
import { Future } from './future.js';
import { isBehindOthers, waitAtGate } from './held-attempt.js';
import { Outcome } from './outcome.js';
import { recordOutcome, recordRetry } from './record.js';
import { paceRefusal } from './refusal-pace.js';

/** Makes an attempt, asks its circuit to admit it, and tells that the outcome. It takes the place of a `withdrawn` one. */
export function withCircuit(
  call: Call,
  cancellation: Cancellation,
  turn: Turn,
  next: AttemptStep,
  withdrawn?: Attempt,
): Future<Outcome> {
  const { core, invocation, now } = call;
  let home: CircuitEntry;
  try {
    home = core.circuit(invocation.key, now);
  } catch (setupError) {
    return Future.of(new Outcome('ignore', setupError, true));
  }
  const permit = new Permit(invocation, home.kinds.of(invocation, now), Infinity, now);
  const attempt = new Attempt(call, cancellation, turn, home, permit);
  const decision = home.hasWaiters && isBehindOthers(attempt, home) ? 'hold' : ask(attempt, home, now, 'arrival');
  if (withdrawn !== undefined) attempt.waitedMs = withdrawn.waitedMs;
  else if (turn.reason !== undefined && !call.isShadow) recordRetry(attempt);

  const result = decision === 'pass' ? next(attempt) : waitOrRefuse(attempt, home, decision, next);
  // Only an attempt that has waited can find that its circuit has changed, and the others are spared a closure.
  if (permit.stage !== 'admitted') return result.then(conclude, attempt);
  return result.then((outcome) =>
    attempt.isWithdrawn && outcome.refusal !== undefined
      ? (recordOutcome(attempt, outcome), withCircuit(call, cancellation, turn, next, attempt))
      : conclude(outcome, attempt),
  );
}

function conclude(outcome: Outcome, attempt: Attempt): Outcome | Future<Outcome> {
  recordOutcome(attempt, outcome);
  if (outcome.refusal !== undefined && !attempt.call.isShadow) return paceRefusal(attempt, outcome);
  // The call will be made afresh, and gets its turn back.
  if (attempt.isWithdrawn) attempt.call.core.pool?.turnTo(attempt.circuit.home);
  return outcome;
}

function waitOrRefuse(attempt: Attempt, home: CircuitEntry, first: Decision, next: AttemptStep): Future<Outcome> {
  return waitAtGate(attempt, home, first).then(
    (isAdmitted) => attempt.cancellation.outcome ?? (isAdmitted ? next(attempt) : circuitRefusal(attempt)),
  );
}
