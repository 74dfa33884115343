import { CallTimeoutError } from '../errors/errors.js';
import { classifyError } from './classify.js';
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
  let waitedMs = 0;

  const onTime = (): void => {
    waitedMs += timeoutMs;
    const { method } = invocation.config;
    if (waitedMs === timeoutMs) {
      if (applies(execution)) {
        return execution.cancel(classifyError(execution, new CallTimeoutError(core.name, timeoutMs, method)));
      }
      if (!invocation.options.skipsDefaultTimeout) core.runtime.log.noTimeout(core.name, method, timeoutMs);
    }
    execution.now = performance.now();
    if (execution.permit!.baseline!.isHung(waitedMs)) recordHang(execution);
    else timer = execution.setTimer(timeoutMs, onTime);
  };
  let timer = execution.setTimer(timeoutMs, onTime);

  const result = next(execution);
  if (applies(execution)) execution.permit!.timeoutMs = timeoutMs;
  return result.then((outcome) => {
    timer.cancel();
    return outcome;
  });
}

function applies({ settings, canStop, invocation }: Execution): boolean {
  return !settings.isTimeoutDefault || (canStop && !invocation.options.skipsDefaultTimeout);
}
