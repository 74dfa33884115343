import { classifyTimeout } from './classify.js';
import type { Execution, Next } from './execution.js';
import type { Future } from './future.js';
import type { Outcome } from './outcome.js';

/**
 * Limits one attempt. The default timeout applies only to work that can be stopped, because other work would run on
 * unseen while its caller rolled back or tried again.
 */
export function withTimeout(execution: Execution, next: Next): Future<Outcome> {
  const { timeoutMs } = execution.settings;
  execution.timeout = execution.setTimer(timeoutMs, onTimeout);
  const result = next(execution);
  // Only now is it known whether the work has taken the signal.
  execution.permit!.limitMs = applies(execution) ? timeoutMs : Infinity;
  return result.then(clearTimer, execution);
}

/** Whether the timeout may end the attempt. */
export function mayTimeOut({ core, settings, adapter, invocation: { options } }: Execution): boolean {
  if (!settings.isTimeoutDefault) return settings.timeoutMs < Infinity;
  // The testing kit's latency takes the signal in the work's place.
  return !options.skipsDefaultTimeout && (adapter.isStream || !options.lacksSignal || core.drawFault !== undefined);
}

export function applies({ settings, canStop, invocation }: Execution): boolean {
  return !settings.isTimeoutDefault || (canStop && !invocation.options.skipsDefaultTimeout);
}

function clearTimer(outcome: Outcome, execution: Execution): Outcome {
  execution.timeout!.cancel();
  if (applies(execution)) execution.permit!.limitMs = execution.settings.timeoutMs;
  return outcome;
}

function onTimeout(execution: Execution): void {
  if (applies(execution)) execution.cancel(classifyTimeout(execution, execution.settings.timeoutMs));
}
