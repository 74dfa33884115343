import { isRetriable } from '../classify/outcome-kind.js';
import { discard } from '../classify/unread-body.js';
import type { Timer } from '../timers/timers.js';
import { AttemptHistory } from './attempt-history.js';
import { OnCancel, type Execution, type Next } from './execution.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { isCircuitShut, mayRepeat } from './repeating.js';

/** Races further attempts against a slow one. The first good answer wins, and the others are cancelled. */
export function withHedge(execution: Execution, next: Next): Future<Outcome> {
  const { core, settings } = execution;
  const { afterMs, attempts } = settings.hedge!;
  if (execution.history === undefined) core.budget.noteCall(execution.now);
  const history = (execution.history ??= new AttemptHistory(execution.outerAttempts));

  const result = new Future<Outcome>();
  const running = new Set<Execution>();
  let winner: Execution | undefined;
  let failure: Outcome | undefined;
  let timer: Timer | undefined;

  function start(attempt: Execution): void {
    running.add(attempt);
    execution.awaited = new OnCancel(cancel);
    attempt.onStart = () => {
      execution.onStart?.();
      if (history.count < attempts) timer = attempt.setTimer(afterMs, hedge);
    };
    next(attempt).then((outcome) => finish(attempt, outcome));
  }

  function cancel(cancellation: Outcome, isForced: boolean): void {
    timer?.cancel();
    for (const each of winner ? [winner] : [...running]) each.cancel(cancellation, isForced);
  }

  function hedge(): void {
    const now = performance.now();
    if (!mayRepeat(execution) || isCircuitShut(execution, now) || !core.budget.spend(settings.budget, now)) return;
    start(execution.forkAttempt('hedge'));
  }

  function finish(attempt: Execution, outcome: Outcome): void {
    running.delete(attempt);
    if (winner !== undefined) return discard(outcome.value);
    if (running.size > 0 && !endsRace(attempt, outcome)) {
      if (outcome.refusal !== undefined) return;
      discard(failure?.value);
      failure = outcome;
      return;
    }

    winner = attempt;
    history.hasWinner = running.size > 0 && execution.cancellation === undefined;
    timer?.cancel();
    for (const loser of [...running]) loser.cancel(new Outcome('cancelled', undefined, true));
    // The dependency's own failure tells the caller more than the refusal of a hedge.
    if (outcome.refusal !== undefined && failure !== undefined) return result.resolve(failure);
    discard(failure?.value);
    result.resolve(outcome);
  }

  start(execution.fork());
  return result;
}

/** Whether this outcome is the call's, even though other attempts are still running. */
function endsRace({ history, attempt }: Execution, { kind, streamEnd }: Outcome): boolean {
  // The subscriber has been given this stream's first value.
  if (streamEnd !== undefined) return true;
  // Once an attempt has done what may happen only once, only its own outcome tells the caller the truth.
  const { committedAttempt } = history!;
  return committedAttempt === undefined ? !isRetriable(kind) && kind !== 'refused' : committedAttempt === attempt;
}
