// Finds the circuit that judges an attempt, and asks it: a key's, a target's, or that of a kind which is set apart.
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Pool } from '../breaker/pool.js';
import type { Decision } from '../circuit/permit.js';
import type { Execution } from './execution.js';

/** Why an attempt asks. On its `last-chance` it cannot wait any longer. */
export type Occasion = 'arrival' | 'waiting' | 'last-chance';

export function ask(execution: Execution, home: CircuitEntry, now: number, when: Occasion): Decision {
  const { pool, root } = execution.core;
  return pool !== undefined && home === root
    ? askPool(execution, pool, now, when)
    : askCircuit(execution, home, now, when);
}

/** A last chance is taken only if no target has room. */
function askPool(execution: Execution, pool: Pool, now: number, when: Occasion): Decision {
  const { core, history, invocation, permit } = execution;
  let holder: CircuitEntry | undefined;
  const admits = (target: CircuitEntry): boolean => {
    permit!.kind = target.kinds.of(invocation, now);
    const decision = askCircuit(execution, target, now, when === 'last-chance' ? 'waiting' : when);
    if (decision === 'hold') holder ??= target;
    return decision === 'pass';
  };
  if (pool.place(history?.tried, admits, now)) return 'pass';
  if (holder !== undefined) {
    const decision = askCircuit(execution, holder, now, when === 'last-chance' ? when : 'waiting');
    if (decision !== 'refuse') return decision;
  }
  // The pool refuses as a whole, unless the targets are well and refuse only this kind.
  if (core.settings.observeOnly) execution.useCircuit(pool.next());
  else if (execution.circuit === execution.circuit.home) execution.useCircuit(core.root);
  return 'refuse';
}

function askCircuit(execution: Execution, home: CircuitEntry, now: number, when: Occasion): Decision {
  const { settings, history, core } = execution;
  const permit = execution.permit!;
  if (when !== 'arrival') permit.kind = home.kinds.of(execution.invocation, now);
  const circuit = home.circuitFor(permit.kind, now);
  execution.useCircuit(circuit);
  if (when === 'arrival') circuit.noteCall(now);
  permit.startedAt = now;
  permit.limitMs = settings.isTimeoutDefault ? permit.kind.defaultLimitMs || Infinity : settings.timeoutMs;
  // After an outage every waiting call may be a repeat. If none of them counted, a relapse would go unnoticed.
  permit.isRepeat =
    history !== undefined && !(permit.wasHeld && execution.waitsUntil > 0) && history.tried.includes(home);
  permit.isNested = execution.outerScope !== undefined && isInsideCallOf(circuit, execution);
  return circuit.admit(permit, now, when === 'last-chance' || core.settings.observeOnly);
}

function isInsideCallOf(circuit: CircuitEntry, { outerAttempts }: Execution): boolean {
  return outerAttempts.some((outer) => outer.circuit === circuit && outer.permit!.generation === circuit.generation);
}
