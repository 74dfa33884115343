// Finds the circuit that judges an attempt, and asks it: a key's, a target's, or that of a kind which is set apart.
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { openError } from '../breaker/open-error.js';
import type { Pool } from '../breaker/pool.js';
import { UNCOUNTED, type Decision } from '../circuit/permit.js';
import type { Attempt, AttemptStep } from './call.js';
import type { Future } from './future.js';
import { Outcome } from './outcome.js';

/** Why an attempt asks. On its `last-chance` it cannot wait any longer. */
type Occasion = 'arrival' | 'waiting' | 'last-chance';

export function ask(attempt: Attempt, home: CircuitEntry, now: number, when: Occasion): Decision {
  const { pool, root } = attempt.call.core;
  return pool !== undefined && home === root ? askPool(attempt, pool, now, when) : askCircuit(attempt, home, now, when);
}

export function circuitRefusal({ call: { core, now }, circuit }: Attempt): Outcome {
  const error = openError(core, circuit, now);
  const { state } = error;
  return Outcome.refusal(state === 'closed' || state === 'forced-closed' ? 'throttled' : state, error);
}

/** Goes on after a wait, unless the circuit has opened or the target has left its pool. Then the attempt starts over. */
export function resume(attempt: Attempt, next: AttemptStep): Outcome | Future<Outcome> {
  const { call, circuit, permit } = attempt;
  circuit.stateAt(call.now);
  let isAdmitted = call.core.peek(circuit.id) === circuit.home;
  if (isAdmitted && permit.generation !== circuit.generation) {
    permit.generation = UNCOUNTED;
    isAdmitted = circuit.admit(permit, call.now, true) === 'pass';
  }
  if (isAdmitted) return next(attempt);
  attempt.isWithdrawn = true;
  return circuitRefusal(attempt);
}

/** A last chance is taken only if no target has room. */
function askPool(attempt: Attempt, pool: Pool, now: number, when: Occasion): Decision {
  const { core, history, invocation } = attempt.call;
  let holder: CircuitEntry | undefined;
  const admits = (target: CircuitEntry): boolean => {
    attempt.permit.kind = target.kinds.of(invocation, now);
    const decision = askCircuit(attempt, target, now, when === 'last-chance' ? 'waiting' : when);
    if (decision === 'hold') holder ??= target;
    return decision === 'pass';
  };
  if (pool.place(history?.tried, admits, now)) return 'pass';
  if (holder !== undefined) {
    const decision = askCircuit(attempt, holder, now, when === 'last-chance' ? when : 'waiting');
    if (decision !== 'refuse') return decision;
  }
  // The pool refuses as a whole, unless the targets are well and refuse only this kind.
  if (attempt.circuit === attempt.circuit.home) attempt.useCircuit(core.root);
  return 'refuse';
}

function askCircuit(attempt: Attempt, home: CircuitEntry, now: number, when: Occasion): Decision {
  const { call, permit } = attempt;
  const { settings } = call;
  if (when !== 'arrival') permit.kind = home.kinds.of(call.invocation, now);
  const circuit = home.circuitFor(permit.kind, now);
  attempt.useCircuit(circuit);
  if (when === 'arrival') circuit.noteCall(now);
  permit.startedAt = now;
  permit.limitMs = settings.isTimeoutDefault ? permit.kind.defaultLimitMs || Infinity : settings.timeoutMs;
  // After an outage every waiting call may be a repeat. If none of them counted, a relapse would go unnoticed.
  if (attempt.turn.number > 1)
    permit.isRepeat = !(permit.wasHeld && call.waitsUntil > 0) && call.history!.tried.includes(home);
  if (call.outerScope !== undefined) permit.isNested = call.outerAttempts.some((outer) => isAdmittedBy(circuit, outer));
  return circuit.admit(permit, now, when === 'last-chance');
}

function isAdmittedBy(circuit: CircuitEntry, outer: Attempt): boolean {
  const attempt = outer.shadow ?? outer;
  return attempt.circuit === circuit && attempt.permit.generation === circuit.generation;
}
