import type { Fault } from '../breaker/breaker-core.js';
import { whenConvenient } from '../timers/real-time.js';
import type { Attempt } from './call.js';
import { shieldsInnerCalls } from './cancellation.policy.js';
import { classifyError } from './classify.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { recordStart } from './record.js';
import { bindRunningBody } from './running-body.js';
import { Scope } from './scope.js';
import { sleep } from './wait.js';

/** How long work that may be running on, where that cannot be seen, still counts as part of its attempt. */
const UNSEEN_WORK_MS = 10_000;

/** The innermost step: it starts the user's code. */
export function runWork(attempt: Attempt): Future<Outcome> {
  const { call, cancellation } = attempt;
  if (cancellation.outcome !== undefined) return Future.of(cancellation.outcome);
  if (call.isShadow) return (recordStart(attempt), call.adapter.run(attempt, call.invocation.work));
  if (!call.settings.idempotent && !commitAttempts(call.outerAttempts)) return Future.of(superseded());
  recordStart(attempt);
  attempt.turn.onStart?.();
  const fault = call.core.drawFault?.(attempt.circuit);
  const result = fault === undefined ? invoke(attempt) : inflict(fault, attempt);
  return (call.outerScope ?? call.invocation.signal) ? result.then(bindRunningBody, attempt) : result;
}

function invoke(attempt: Attempt): Future<Outcome> {
  const { call, circuit } = attempt;
  const { adapter, invocation, core } = call;
  const followsWork =
    (call.history ?? call.deadline ?? (attempt.shadow ?? attempt).slot) !== undefined || shieldsInnerCalls(call);
  const isTracked = core.runtime.tracksEveryCall || (core.tracksInnerCalls && !invocation.options.isInnermost);
  const needsScope = followsWork || circuit.isRationing || isTracked;
  if (!needsScope) return adapter.run(attempt, invocation.work);

  // This attempt needs to know which protected calls run inside it.
  attempt.scope = new Scope(attempt, call.outerScope);
  return adapter.run(attempt, invocation.work).then(followsWork ? closeScopeAfterWork : closeScope, attempt);
}

function closeScope(outcome: Outcome, attempt: Attempt): Outcome {
  // The source of a withdrawn attempt is kept for a subscriber, so what it has started is no unprotected request.
  if (attempt.isWithdrawn && attempt.call.core.runtime.tracksEveryCall) closeScopeLater(attempt);
  else closeScopeOf(attempt);
  return outcome;
}

function closeScopeOf({ scope }: Attempt): void {
  scope!.close();
}

function closeScopeLater(attempt: Attempt): void {
  whenConvenient(closeScopeOf.bind(undefined, attempt), UNSEEN_WORK_MS);
}

function closeScopeAfterWork(outcome: Outcome, attempt: Attempt): Outcome {
  if (mayRunOnUnseen(attempt, outcome)) closeScopeLater(attempt);
  else outcome.afterWorkStops(closeScopeOf, attempt);
  return outcome;
}

/** A Promise inside a stream runs on when the stream is stopped, and could yet pay beside the next attempt. */
function mayRunOnUnseen({ call: { adapter, history }, cancellation }: Attempt, outcome: Outcome): boolean {
  return adapter.isStream && history !== undefined && cancellation.isForced && outcome.isThrown && !outcome.lateEnd;
}

/** A call with `idempotent: false` is starting, so no call around it may make another attempt. */
export function commitAttempts(outerAttempts: readonly Attempt[]): boolean {
  const repeatable = outerAttempts.filter(({ call }) => call.history !== undefined);
  const mayCommit = ({ call, turn, cancellation }: Attempt): boolean =>
    call.history!.mayCommit(turn.number, cancellation.isForced);
  if (!repeatable.every(mayCommit)) return false;
  for (const { call, turn } of repeatable) call.history!.commit(turn.number);
  return true;
}

export function superseded(): Outcome {
  const message =
    'The call was not made: it is not idempotent, and another attempt of the call around it has taken over.';
  return new Outcome('cancelled', new DOMException(message, 'AbortError'), true);
}

/** A fault from the testing kit. Its delay stands for a slow dependency that can be stopped. */
function inflict({ delayMs, failure }: Fault, attempt: Attempt): Future<Outcome> {
  const { call, cancellation } = attempt;
  const suffer = (): Future<Outcome> | Outcome =>
    cancellation.outcome ??
    (failure === undefined ? invoke(attempt) : classifyError(call, cancellation, failure.error));
  if (delayMs === 0) return Future.of(undefined).then(suffer);
  void attempt.signal;
  return sleep(call, cancellation, delayMs).done.then(suffer);
}
