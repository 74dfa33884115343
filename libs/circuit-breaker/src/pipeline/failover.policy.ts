import { AttemptHistory } from './attempt-history.js';
import type { Call, Turn, TurnStep } from './call.js';
import type { Cancellation } from './cancellation.js';
import type { Future } from './future.js';
import type { Outcome } from './outcome.js';
import { hasUntriedTarget } from './repeating.js';

/** A call is moved at most this often, however many targets are dead. */
const MOST_MOVES = 3;

/** Moves a request that provably never left to another target of its pool. Only an adapter that knows the request can tell. */
export function withFailover(call: Call, cancellation: Cancellation, turn: Turn, next: TurnStep): Future<Outcome> {
  call.history ??= new AttemptHistory(call.outerAttempts);

  function moveIfUnsent(outcome: Outcome, moves: number): Outcome | Future<Outcome> {
    const isUnsent = outcome.isThrown && call.invocation.options.wasNeverSent!(outcome.value);
    if (!isUnsent || moves === MOST_MOVES || cancellation.outcome !== undefined) return outcome;
    if (!hasUntriedTarget(call, performance.now())) return outcome;
    // To the policies outside, this is still the attempt that has started. Told again, hedge would set a second timer.
    return next(call, cancellation.fork(), call.nextTurn('failover')).then((moved) =>
      moved.refusal === undefined ? moveIfUnsent(moved, moves + 1) : outcome,
    );
  }
  return next(call, cancellation.fork(), turn).then((outcome) => moveIfUnsent(outcome, 0));
}
