import { CallTimeoutError } from '../errors/errors.js';
import { classifyError } from './classify.js';
import type { Deadline, Execution, Next } from './execution.js';
import type { Future } from './future.js';
import { Outcome } from './outcome.js';

/** Limits the whole call, with its retries and queueing. The protected calls inside it end with it. */
export function withDeadline(execution: Execution, next: Next): Future<Outcome> {
  const { deadlineMs } = execution.settings;
  const inner = execution.fork();
  const deadline: Deadline = (inner.deadline = { dueAt: execution.now + deadlineMs, boundCalls: new Set() });

  const end = (cancellation: Outcome, isForced = true): void => {
    inner.cancel(cancellation, isForced);
    // A subscriber who has had enough leaves with no error, and the work that it started in the background goes on.
    if (!cancellation.isThrown) return;
    const forBoundCalls = new Outcome(
      cancellation.kind === 'ignore' ? 'ignore' : 'cancelled',
      cancellation.value,
      true,
    );
    for (const cancel of deadline.boundCalls) cancel(forBoundCalls);
  };
  execution.onCancel = end;
  const timer = execution.setTimer(deadlineMs, () => {
    const error = new CallTimeoutError(execution.core.name, deadlineMs, execution.invocation.config.method);
    const outcome = classifyError(execution, error);
    end(outcome.kind === 'timeout' ? new Outcome('deadline', error, true) : outcome);
  });

  return next(inner).then((outcome) => {
    timer.cancel();
    deadline.dueAt = Infinity;
    return outcome;
  });
}
