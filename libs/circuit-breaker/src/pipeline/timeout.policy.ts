import { UNKNOWN_MS } from '../circuit/baseline.js';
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
  const { timeoutMs } = execution.settings;
  execution.timeout = execution.setTimer(timeoutMs, onTimeout, mayTimeOut(execution));
  const result = next(execution);
  // Only now is it known whether the work has taken the signal.
  if (applies(execution)) execution.permit!.timeoutMs = timeoutMs;
  return result.then(clearTimer, execution);
}

/** Whether the timeout may end the attempt. If not, its timer only watches for a hang, and keeps no process alive. */
export function mayTimeOut({ core, settings, adapter, invocation: { options } }: Execution): boolean {
  if (!settings.isTimeoutDefault) return settings.timeoutMs < Infinity;
  // The testing kit's latency takes the signal in the work's place.
  return !options.skipsDefaultTimeout && (adapter.isStream || !options.lacksSignal || core.drawFault !== undefined);
}

function applies({ settings, canStop, invocation }: Execution): boolean {
  return !settings.isTimeoutDefault || (canStop && !invocation.options.skipsDefaultTimeout);
}

function clearTimer(outcome: Outcome, execution: Execution): Outcome {
  execution.timeout!.cancel();
  return outcome;
}

function onTimeout(execution: Execution): void {
  const { core, invocation } = execution;
  const { timeoutMs } = execution.settings;
  if (applies(execution)) return execution.cancel(classifyTimeout(execution, timeoutMs));
  if (!invocation.options.skipsDefaultTimeout)
    core.runtime.log.noTimeout(core.name, invocation.config.method, timeoutMs);
  watchForHang(execution, timeoutMs);
}

/** With stated options every call that hangs counts. With self-tuned ones the other calls must bear that out. */
function watchForHang(execution: Execution, waitedMs: number): void {
  const { core, circuit, settings } = execution;
  const permit = execution.permit!;
  const now = (execution.now = performance.now());
  const isHung = waitedMs >= Math.max(permit.baseline!.overdueMs, permit.baseline!.hangMs);
  if (isHung && (!core.settings.mayWait || circuit.answers.showsHang(permit, waitedMs, now))) recordHang(execution);
  else if (!isHung || waitedMs < UNKNOWN_MS) {
    const lookAgain = (): void => watchForHang(execution, waitedMs + settings.timeoutMs);
    execution.timeout = execution.setTimer(settings.timeoutMs, lookAgain, false);
  }
}
