import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { retryAfterMs } from '../breaker/take-snapshot.js';
import { Permit, type Decision } from '../circuit/permit.js';
import { CircuitOpenError } from '../errors/errors.js';
import { ask } from './ask-circuit.js';
import type { Execution, Next } from './execution.js';
import { Future } from './future.js';
import { isBehindOthers, waitAtGate } from './held-attempt.js';
import { Outcome } from './outcome.js';
import { recordOutcome, recordRetry } from './record.js';
import { paceRefusal } from './refusal-pace.js';
import { ASK_CIRCUIT_AGAIN } from './wait.js';

/** When to try again after a refusal that has no better estimate. */
const SOON_MS = 1000;

/** Asks the circuit, or a pool's circuits in turn, to admit the attempt, and tells it the outcome. */
export function withCircuit(execution: Execution, next: Next, isAskingAgain = false): Future<Outcome> {
  const { core, invocation, now } = execution;
  let home: CircuitEntry;
  try {
    home = core.circuit(invocation.key, now);
  } catch (setupError) {
    return Future.of(new Outcome('ignore', setupError, true));
  }
  execution.permit = new Permit(invocation, home.kinds.of(invocation, now), Infinity, now);
  const decision = home.hasWaiters && isBehindOthers(execution, home) ? 'hold' : ask(execution, home, now, 'arrival');
  if (execution.retryReason !== undefined && !isAskingAgain) recordRetry(execution);

  execution.afterCircuit = next;
  const isAdmitted = decision === 'pass' || core.settings.observeOnly;
  return (isAdmitted ? next(execution) : waitOrRefuse(execution, home, decision, next)).then(conclude, execution);
}

function conclude(outcome: Outcome, execution: Execution): Outcome | Future<Outcome> {
  recordOutcome(execution, outcome);
  if (outcome.refusal !== undefined) return paceRefusal(execution, outcome);
  if (outcome === ASK_CIRCUIT_AGAIN) return withCircuit(execution, execution.afterCircuit!, true);
  // The call will be made afresh, and gets its turn back.
  if (outcome.kind === 'withdrawn') execution.core.pool?.turnTo(execution.circuit.home);
  return outcome;
}

function waitOrRefuse(execution: Execution, home: CircuitEntry, first: Decision, next: Next): Future<Outcome> {
  return waitAtGate(execution, home, first).then((decision) => {
    if (execution.cancellation !== undefined) return execution.cancellation;
    return decision === 'pass' ? next(execution) : decision === 'gone' ? ASK_CIRCUIT_AGAIN : refusal(execution);
  });
}

function refusal({ core, circuit: asked, now }: Execution): Outcome {
  const circuit = core.representative(asked, now);
  const state = circuit.stateAt(now);
  const error = new CircuitOpenError(core.name, state, retryAfterMs(core, circuit, now) || SOON_MS);
  return Outcome.refusal(state === 'closed' || state === 'forced-closed' ? 'throttled' : state, error);
}
