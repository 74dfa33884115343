import { CallTimeoutError } from '../errors/errors.js';
import { classifyError } from './classify.js';
import type { Call, CallStep, Deadline } from './call.js';
import { OnCancel, type Cancellation } from './cancellation.js';
import type { Future } from './future.js';
import { Outcome } from './outcome.js';

/** Whether anything can end the call together with the calls inside it: its options, its caller's, or a client that leaves. */
export function hasDeadline({ settings, invocation: { options } }: Call): boolean {
  return settings.deadlineMs < Infinity || (options.callerDeadlineMs ?? options.responseEnd) !== undefined;
}

/** Limits the whole call, with its retries and queueing. The protected calls inside it end with it. */
export function withDeadline(call: Call, cancellation: Cancellation, next: CallStep): Future<Outcome> {
  const { core, settings, invocation } = call;
  const { callerDeadlineMs = Infinity, responseEnd } = invocation.options;
  // A caller could open any circuit if the deadline that it chose counted. It also hangs up when that deadline ends.
  const isCallers = callerDeadlineMs < settings.deadlineMs;
  const deadlineMs = Math.min(callerDeadlineMs, settings.deadlineMs);
  const inner = cancellation.fork();
  const deadline: Deadline = (call.deadline = { dueAt: call.now + deadlineMs, boundCalls: new Set() });

  const endBoundCalls = ({ kind, value }: Outcome): void => {
    const outcome = new Outcome(kind === 'ignore' ? 'ignore' : 'cancelled', value, true);
    for (const cancel of deadline.boundCalls) cancel(outcome);
  };
  const end = (outcome: Outcome, isForced = true): void => {
    inner.cancel(outcome, isForced);
    // A deadline around this one reaches the inner calls by itself. A subscriber who has had enough leaves with no
    // error, and the work that it started in the background goes on.
    if (isForced && outcome.isThrown) endBoundCalls(outcome);
  };
  const expire = (): void => {
    const error = new CallTimeoutError(core.name, deadlineMs, invocation.config.method);
    const outcome = isCallers ? new Outcome('ignore', error, true) : classifyError(call, cancellation, error);
    end(outcome.kind === 'timeout' ? new Outcome('deadline', error, true) : outcome);
  };
  cancellation.awaited = new OnCancel(end);
  responseEnd?.then((error) => error && end(new Outcome(isCallers ? 'ignore' : 'cancelled', error, true)));
  if (deadlineMs === 0) expire();
  const timer = deadlineMs < Infinity ? call.setTimer(deadlineMs, expire) : undefined;

  return next(call, inner).then((outcome) => {
    timer?.cancel();
    deadline.dueAt = Infinity;
    // The attempt's timeout came first, and its work runs on with no caller.
    if (outcome.kind === 'timeout' && outcome.lateEnd !== undefined) endBoundCalls(outcome);
    return outcome;
  });
}
