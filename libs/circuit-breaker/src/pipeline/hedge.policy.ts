import { isRetriable } from '../classify/outcome-kind.js';
import { discard } from '../classify/unread-body.js';
import type { Timer } from '../timers/timers.js';
import { AttemptHistory } from './attempt-history.js';
import type { Call, Turn, TurnStep } from './call.js';
import { OnCancel, type Cancellation } from './cancellation.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { isCircuitShut, mayRepeat } from './repeating.js';

/** Races further attempts against a slow one. The first good answer wins, and the others are cancelled. */
export function withHedge(call: Call, cancellation: Cancellation, first: Turn, next: TurnStep): Future<Outcome> {
  const { core, settings } = call;
  const { afterMs, attempts } = settings.hedge!;
  if (call.history === undefined) core.budget.noteCall(call.now);
  const history = (call.history ??= new AttemptHistory(call.outerAttempts));

  const result = new Future<Outcome>();
  const running = new Set<Cancellation>();
  let winner: Cancellation | undefined;
  let failure: Outcome | undefined;
  let timer: Timer | undefined;

  function start(turn: Turn): void {
    const attempt = cancellation.fork();
    running.add(attempt);
    cancellation.awaited = new OnCancel(cancel);
    next(call, attempt, turn).then((outcome) => finish(attempt, turn, outcome));
  }

  function onStart(): void {
    first.onStart?.();
    if (history.count < attempts) timer = call.setTimer(afterMs, hedge);
  }

  function cancel(outcome: Outcome, isForced: boolean): void {
    timer?.cancel();
    for (const each of winner ? [winner] : [...running]) each.cancel(outcome, isForced);
  }

  function hedge(): void {
    const now = performance.now();
    if (!mayRepeat(call, cancellation) || isCircuitShut(call, now) || !core.budget.spend(settings.budget, now)) return;
    start(call.nextTurn('hedge', onStart));
  }

  function finish(attempt: Cancellation, turn: Turn, outcome: Outcome): void {
    running.delete(attempt);
    if (winner !== undefined) return discard(outcome.value);
    if (running.size > 0 && !endsRace(history, turn, outcome)) {
      if (outcome.refusal !== undefined) return;
      discard(failure?.value);
      failure = outcome;
      return;
    }

    winner = attempt;
    history.hasWinner = running.size > 0 && cancellation.outcome === undefined;
    timer?.cancel();
    for (const loser of [...running]) loser.cancel(new Outcome('cancelled', undefined, true));
    // The dependency's own failure tells the caller more than the refusal of a hedge.
    if (outcome.refusal !== undefined && failure !== undefined) return result.resolve(failure);
    discard(failure?.value);
    result.resolve(outcome);
  }

  start({ number: first.number, reason: first.reason, onStart });
  return result;
}

/** Whether this outcome is the call's, even though other attempts are still running. */
function endsRace({ committedAttempt }: AttemptHistory, turn: Turn, { kind, streamEnd }: Outcome): boolean {
  // The subscriber has been given this stream's first value.
  if (streamEnd !== undefined) return true;
  // Once an attempt has done what may happen only once, only its own outcome tells the caller the truth.
  return committedAttempt === undefined ? !isRetriable(kind) && kind !== 'refused' : committedAttempt === turn.number;
}
