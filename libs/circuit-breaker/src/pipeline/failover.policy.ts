import { AttemptHistory } from './attempt-history.js';
import type { Execution, Next } from './execution.js';
import type { Future } from './future.js';
import type { Outcome } from './outcome.js';
import { hasUntriedTarget } from './repeating.js';

/** A call is moved at most this often, however many targets are dead. */
const MOST_MOVES = 3;

/** Moves a request that provably never left to another target of its pool. Only an adapter that knows the request can tell. */
export function withFailover(execution: Execution, next: Next): Future<Outcome> {
  execution.history ??= new AttemptHistory(execution.outerAttempts);

  function moveIfUnsent(outcome: Outcome, moves: number): Outcome | Future<Outcome> {
    const isUnsent = outcome.isThrown && execution.invocation.options.wasNeverSent!(outcome.value);
    if (!isUnsent || moves === MOST_MOVES || execution.cancellation !== undefined) return outcome;
    if (!hasUntriedTarget(execution, performance.now())) return outcome;
    const attempt = execution.forkAttempt('failover');
    // To the policies outside, this is still the attempt that has started. Told again, hedge would set a second timer.
    attempt.onStart = undefined;
    return next(attempt).then((moved) => (moved.refusal === undefined ? moveIfUnsent(moved, moves + 1) : outcome));
  }
  return next(execution.fork()).then((outcome) => moveIfUnsent(outcome, 0));
}
