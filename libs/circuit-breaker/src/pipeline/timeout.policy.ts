import { classifyTimeout } from './classify.js';
import type { Execution, Next } from './execution.js';
import type { Future } from './future.js';
import type { Outcome } from './outcome.js';
import { recordHang } from './record.js';

/**
 * Limits one attempt. The default timeout applies only to work that can be stopped, because other work would run on
 * unseen while its caller rolled back or tried again. Such work is awaited, and if it hangs it counts against the circuit.
 */
export function withTimeout(execution: Execution, next: Next): Future<Outcome> {
  const { core, settings, invocation } = execution;
  const { timeoutMs } = settings;
  let timer = execution.setTimer(timeoutMs, () => {
    if (applies(execution)) return execution.cancel(classifyTimeout(execution, timeoutMs));
    if (!invocation.options.skipsDefaultTimeout)
      core.runtime.log.noTimeout(core.name, invocation.config.method, timeoutMs);
    watchForHang(timeoutMs);
  });

  function watchForHang(waitedMs: number): void {
    execution.now = performance.now();
    if (execution.permit!.baseline!.isHung(waitedMs)) recordHang(execution);
    else timer = execution.setTimer(timeoutMs, () => watchForHang(waitedMs + timeoutMs));
  }

  const result = next(execution);
  // Only now is it known whether the work has taken the signal.
  if (applies(execution)) execution.permit!.timeoutMs = timeoutMs;
  return result.then((outcome) => {
    timer.cancel();
    return outcome;
  });
}

function applies({ settings, canStop, invocation }: Execution): boolean {
  return !settings.isTimeoutDefault || (canStop && !invocation.options.skipsDefaultTimeout);
}
