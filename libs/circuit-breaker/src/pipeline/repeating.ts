// What retry and hedge both ask before they make another attempt.
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Call } from './call.js';
import type { Cancellation } from './cancellation.js';
import { hasOneShotArgument } from './one-shot.js';

/** Whether running the work again is safe, and anyone still wants its result. */
export function mayRepeat(call: Call, cancellation: Cancellation): boolean {
  const { settings, history, core, invocation } = call;
  if (!settings.idempotent || history!.forbidsAnother) return false;
  if (cancellation.outcome !== undefined || core.runtime.isClosing) return false;
  // An outer attempt that has timed out may be retried itself, and the two would multiply.
  const isAbandoned = call.bindingAttempts.some(
    (outer) => outer.cancellation.outcome && history!.outerAttempts.includes(outer),
  );
  return !isAbandoned && (invocation.options.canRepeat?.() ?? !hasOneShotArgument(invocation.args));
}

/** The circuit that another attempt would ask. For a pool it is the breaker's own, which stands for all targets. */
export function nextCircuitOf({ invocation, core, circuit }: Call): CircuitEntry {
  return invocation.key === undefined && core.pool !== undefined ? core.root : circuit;
}

export function isCircuitShut(call: Call, now: number): boolean {
  return call.core.refusesAll(nextCircuitOf(call), now);
}

export function hasUntriedTarget({ core, invocation, history }: Call, now: number): boolean {
  if (core.pool === undefined || invocation.key !== undefined) return false;
  return core.pool.targets.some((target) => !history!.tried.includes(target) && !core.refusesAll(target, now));
}
