import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Pool } from '../breaker/pool.js';
import { retryAfterMs } from '../breaker/take-snapshot.js';
import { Permit } from '../circuit/permit.js';
import { CircuitOpenError } from '../errors/errors.js';
import type { Execution, Next } from './execution.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { recordOutcome, recordRetry } from './record.js';
import { paceRefusal } from './refusal-pace.js';
import { ASK_CIRCUIT_AGAIN, mayQueue, waitInQueue } from './wait.js';

/** Most calls that may wait at a time: briefly for one circuit, and in any way for one breaker. */
const MOST_BRIEF = 10_000;
const MOST_WAITING = 100_000;

/** When to try again after a refusal that has no better estimate. */
const SOON_MS = 1000;

/** Why an attempt asks. On a `last-chance` it cannot wait any longer, so a circuit that is merely unsure admits it. */
type Occasion = 'arrival' | 'brief' | 'patient' | 'last-chance';

/** Asks the circuit, or a pool's circuits in turn, to admit the attempt, and tells it the outcome. */
export function withCircuit(execution: Execution, next: Next, isAskingAgain = false): Future<Outcome> {
  const { core, invocation, settings, now } = execution;
  let home: CircuitEntry;
  try {
    home = core.circuit(invocation.key, now);
  } catch (setupError) {
    return Future.of(new Outcome('ignore', setupError, true));
  }
  execution.permit = new Permit(
    invocation.config.method,
    settings.isTimeoutDefault ? Infinity : settings.timeoutMs,
    now,
  );
  const isAdmitted = askOnArrival(execution, home);
  if (execution.retryReason !== undefined && !isAskingAgain) recordRetry(execution);

  execution.afterCircuit = next;
  return (isAdmitted ? next(execution) : waitOrRefuse(execution, home, next)).then(conclude, execution);
}

function conclude(outcome: Outcome, execution: Execution): Outcome | Future<Outcome> {
  recordOutcome(execution, outcome);
  if (outcome.refusal !== undefined) return paceRefusal(execution, outcome);
  if (outcome === ASK_CIRCUIT_AGAIN) return withCircuit(execution, execution.afterCircuit!, true);
  // The call will be made afresh, and gets its turn back.
  if (outcome.kind === 'withdrawn') execution.core.pool?.turnTo(execution.circuit);
  return outcome;
}

/** Those who are waiting go first. */
function askOnArrival(execution: Execution, home: CircuitEntry): boolean {
  if (home.hasWaiters) for (const kind of ['brief', 'patient'] as const) home.waitQueue(kind).drain();
  return ask(execution, home, execution.now, 'arrival') || execution.core.settings.observeOnly;
}

function ask(execution: Execution, home: CircuitEntry, now: number, when: Occasion): boolean {
  const { pool, root } = execution.core;
  return pool !== undefined && home === root
    ? askPool(execution, pool, now, when)
    : askCircuit(execution, home, now, when);
}

function askPool(execution: Execution, pool: Pool, now: number, when: Occasion): boolean {
  if (pool.place(execution.history?.tried, (target) => askCircuit(execution, target, now, when), now)) return true;
  execution.useCircuit(execution.core.settings.observeOnly ? pool.next() : execution.core.root);
  return false;
}

function askCircuit(execution: Execution, circuit: CircuitEntry, now: number, when: Occasion): boolean {
  const permit = execution.permit!;
  execution.useCircuit(circuit);
  if (when === 'arrival') circuit.noteCall();
  permit.startedAt = now;
  // After an outage every waiting call may be a repeat. If none of them counted, a relapse would go unnoticed.
  permit.isRepeat = execution.history !== undefined && when !== 'patient' && execution.history.tried.includes(circuit);
  permit.isNested = execution.outerScope !== undefined && isInsideCallOf(circuit, execution);
  return circuit.admit(permit, now, when === 'last-chance' || execution.core.settings.observeOnly);
}

function isInsideCallOf(circuit: CircuitEntry, { outerAttempts }: Execution): boolean {
  return outerAttempts.some((outer) => outer.circuit === circuit && outer.permit!.generation === circuit.generation);
}

/** A call waits briefly while the circuit is unsure, or as long as `waitWhileOpen` says. */
function waitOrRefuse(execution: Execution, home: CircuitEntry, next: Next): Future<Outcome> {
  const { core, permit } = execution;
  const unsureMs = (waiting: number, now: number): number => core.representative(home, now).maxWaitMs(waiting, now);
  const isPatient = execution.now < execution.waitsUntil;
  const kind = isPatient ? 'patient' : 'brief';
  const waitMs = isPatient
    ? execution.waitsUntil - execution.now
    : Math.min(unsureMs(home.hasWaiters ? home.waitQueue(kind).size : 0, execution.now), permit!.timeoutMs);
  const isHopeless = (now: number): boolean => (isPatient ? core.runtime.isClosing : unsureMs(0, now) === 0);

  // A key may be evicted, and a target may leave its pool.
  const isGone = (): boolean => core.peek(home.id) !== home;

  let isAdmitted = false;
  const endWait = (): Future<Outcome> => {
    if (execution.cancellation !== undefined) return Future.of(execution.cancellation);
    if (!isAdmitted && isGone()) return Future.of(ASK_CIRCUIT_AGAIN);
    // A job that is sent into a silence now would only hold up the app's closing.
    const hasLastChance = core.representative(home, execution.now).isSilent && !(isPatient && core.runtime.isClosing);
    isAdmitted ||= hasLastChance && ask(execution, home, execution.now, 'last-chance');
    return isAdmitted ? next(execution) : Future.of(refusal(execution, home));
  };
  if (!mayQueue(execution) || waitMs === 0 || isHopeless(execution.now)) return endWait();
  const queue = home.waitQueue(kind);
  if (core.root.counts.queued >= MOST_WAITING || (!isPatient && queue.size >= MOST_BRIEF)) return endWait();
  const tryPass = (now: number): boolean =>
    isGone() || (isAdmitted = ask(execution, home, now, kind)) || isHopeless(now);
  const arrivedAt = execution.now;
  const extraMs = (now: number): number =>
    isPatient || core.runtime.isClosing
      ? 0
      : Math.min(core.representative(home, now).extraWaitMs(arrivedAt, now), arrivedAt + permit!.timeoutMs - now);
  return waitInQueue(execution, queue, waitMs, tryPass, extraMs).then(endWait);
}

function refusal({ core, now }: Execution, home: CircuitEntry): Outcome {
  const circuit = core.representative(home, now);
  const state = circuit.stateAt(now);
  circuit.noteRefusal();
  const error = new CircuitOpenError(core.name, state, retryAfterMs(core, circuit, now) || SOON_MS);
  return Outcome.refusal(state === 'closed' || state === 'forced-closed' ? 'throttled' : state, error);
}
