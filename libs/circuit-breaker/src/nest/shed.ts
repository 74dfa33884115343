// The interceptor's `shed`. It stands before the pipeline, so that a refusal is cheap and no circuit hears of it.
import type { ExecutionContext } from '@nestjs/common';
import type { BreakerCore } from '../breaker/breaker-core.js';
import { OverloadedError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import { EventLoopWatch } from '../shedding/event-loop.js';
import type { Priority } from '../shedding/load-shedder.js';

type PriorityOption = ((context: ExecutionContext) => unknown) | undefined;

/** The error to refuse the request with, or `undefined` if it may go on. */
export function shedIfOverloaded(
  core: BreakerCore,
  key: string | undefined,
  context: ExecutionContext,
  priority: PriorityOption,
): OverloadedError | undefined {
  if (core.settings.observeOnly || EventLoopWatch.shared.admit(() => askPriority(core, context, priority)))
    return undefined;
  const error = new OverloadedError(core.name);
  const circuit = core.circuit(key, performance.now());
  circuit.counts.add('rejected');
  core.meter.refused('overloaded');
  if (core.runtime.isObserved) core.emit(circuit, { type: 'rejected', reason: 'overloaded', error, waitedMs: 0 });
  return error;
}

/** A callback that throws or answers wrongly is reported, and counts as if it had not been given. */
function askPriority(core: BreakerCore, context: ExecutionContext, priority: PriorityOption): Priority {
  try {
    const answer = priority?.(context) ?? 'normal';
    if (answer === 'low' || answer === 'normal' || answer === 'high') return answer;
    Promise.resolve(answer).catch(() => {});
    throw new TypeError(`It returned ${show(answer)}. Return 'low', 'normal', 'high' or undefined.`);
  } catch (error) {
    core.runtime.report({ breaker: core.name }, 'priority', error);
    return 'normal';
  }
}
