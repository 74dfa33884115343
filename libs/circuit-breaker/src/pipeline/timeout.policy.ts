import type { Timer } from '../timers/timers.js';
import type { Attempt, AttemptStep, Call } from './call.js';
import { classifyTimeout } from './classify.js';
import type { Future } from './future.js';
import type { Outcome } from './outcome.js';

/**
 * Limits one attempt. The default timeout applies only to work that can be stopped, because other work would run on
 * unseen while its caller rolled back or tried again. So its timer is set only once the work has taken the signal.
 */
export function withTimeout(attempt: Attempt, next: AttemptStep): Future<Outcome> {
  const { call } = attempt;
  if (!call.settings.isTimeoutDefault || call.adapter.isStream) {
    const timer = startTimer(attempt, call.settings.timeoutMs);
    return next(attempt).then(stopTimer, timer);
  }
  const result = next(attempt);
  if (attempt.canStop) return result.then(stopTimer, startTimer(attempt, call.settings.timeoutMs));
  attempt.onSignal = () => {
    const leftMs = Math.ceil(attempt.permit.startedAt + call.settings.timeoutMs - (call.now = performance.now()));
    if (leftMs > 0 && !result.isResolved) result.then(stopTimer, startTimer(attempt, leftMs));
  };
  return result;
}

/** Whether a timeout may end the call's attempts. A trial enforces a stated one, and leaves the default to its shadow. */
export function mayTimeOut(call: Call): boolean {
  const { core, settings, invocation } = call;
  if (!settings.isTimeoutDefault) return settings.timeoutMs < Infinity && !call.isShadow;
  if (invocation.options.skipsDefaultTimeout || (core.settings.observeOnly && !call.isShadow)) return false;
  // The testing kit's latency takes the signal in the work's place.
  return !invocation.options.lacksSignal || call.adapter.isStream || core.drawFault !== undefined;
}

function startTimer(attempt: Attempt, ms: number): Timer {
  attempt.permit.limitMs = attempt.call.settings.timeoutMs;
  return attempt.call.setTimer(ms, timeOut, attempt);
}

function stopTimer(outcome: Outcome, timer: Timer): Outcome {
  timer.cancel();
  return outcome;
}

function timeOut({ call, cancellation }: Attempt): void {
  cancellation.cancel(classifyTimeout(call, cancellation, call.settings.timeoutMs));
}
