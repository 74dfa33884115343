import type { Fault } from '../breaker/breaker-core.js';
import { whenConvenient } from '../timers/real-time.js';
import { shieldsInnerCalls } from './cancellation.policy.js';
import { classifyError } from './classify.js';
import type { Execution } from './execution.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { recordStart } from './record.js';
import { bindRunningBody } from './running-body.js';
import { Scope } from './scope.js';
import { sleep } from './wait.js';

/** How long work that may be running on, where that cannot be seen, still counts as part of its attempt. */
const UNSEEN_WORK_MS = 10_000;

/** The innermost step: it starts the user's code. */
export function runWork(execution: Execution): Future<Outcome> {
  if (execution.cancellation !== undefined) return Future.of(execution.cancellation);
  if (!execution.settings.idempotent && !commitAttempts(execution.outerAttempts)) return Future.of(superseded());
  recordStart(execution);
  execution.onStart?.();
  const fault = execution.core.drawFault?.(execution.circuit);
  const result = fault === undefined ? invoke(execution) : inflict(fault, execution);
  return (execution.outerScope ?? execution.invocation.signal) ? result.then(bindRunningBody, execution) : result;
}

function invoke(execution: Execution): Future<Outcome> {
  const { adapter, invocation, core, circuit } = execution;
  const followsWork =
    (execution.history ?? execution.deadline ?? execution.slot) !== undefined || shieldsInnerCalls(execution);
  const isTracked = core.runtime.tracksEveryCall || (core.tracksInnerCalls && !invocation.options.isInnermost);
  const needsScope = followsWork || circuit.isRationing || isTracked;
  if (!needsScope) return adapter.run(execution, invocation.work);

  // This attempt needs to know which protected calls run inside it.
  execution.scope = new Scope(execution, execution.outerScope);
  return adapter.run(execution, invocation.work).then(followsWork ? closeScopeAfterWork : closeScope, execution);
}

function closeScope(outcome: Outcome, execution: Execution): Outcome {
  closeScopeOf(execution);
  return outcome;
}

function closeScopeOf({ scope }: Execution): void {
  scope!.close();
}

function closeScopeAfterWork(outcome: Outcome, execution: Execution): Outcome {
  if (mayRunOnUnseen(execution, outcome)) whenConvenient(closeScopeOf.bind(undefined, execution), UNSEEN_WORK_MS);
  else outcome.afterWorkStops(closeScopeOf, execution);
  return outcome;
}

/** A Promise inside a stream runs on when the stream is stopped, and could yet pay beside the next attempt. */
function mayRunOnUnseen({ adapter, history, isCancelledByForce }: Execution, outcome: Outcome): boolean {
  return adapter.isStream && history !== undefined && isCancelledByForce && outcome.isThrown && !outcome.lateEnd;
}

/** A call with `idempotent: false` is starting, so no call around it may make another attempt. */
export function commitAttempts(outerAttempts: readonly Execution[]): boolean {
  const repeatable = outerAttempts.filter(({ history }) => history !== undefined);
  const mayCommit = ({ history, attempt, isCancelledByForce }: Execution): boolean =>
    history!.mayCommit(attempt, isCancelledByForce);
  if (!repeatable.every(mayCommit)) return false;
  for (const { history, attempt } of repeatable) history!.commit(attempt);
  return true;
}

export function superseded(): Outcome {
  const message =
    'The call was not made: it is not idempotent, and another attempt of the call around it has taken over.';
  return new Outcome('cancelled', new DOMException(message, 'AbortError'), true);
}

/** A fault from the testing kit. Its delay stands for a slow dependency that can be stopped. */
function inflict({ delayMs, failure }: Fault, execution: Execution): Future<Outcome> {
  const suffer = (): Future<Outcome> | Outcome =>
    execution.cancellation ?? (failure === undefined ? invoke(execution) : classifyError(execution, failure.error));
  if (delayMs === 0) return Future.of(undefined).then(suffer);
  void execution.signal;
  return sleep(execution, delayMs).done.then(suffer);
}
