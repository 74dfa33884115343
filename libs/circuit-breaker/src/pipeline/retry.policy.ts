import { isAnswer, isRetriable } from '../classify/outcome-kind.js';
import { discard } from '../classify/unread-body.js';
import { AttemptHistory } from './attempt-history.js';
import { allows } from './classify.js';
import type { Execution, Next } from './execution.js';
import { Future } from './future.js';
import { handBack, isInterrupted } from './hand-back.js';
import type { Outcome } from './outcome.js';
import { isCircuitShut, mayRepeat, nextCircuitOf } from './repeating.js';
import { RetryPlanner, type RetryPlan } from './retry-plan.js';
import { sleep } from './wait.js';

/** Makes further attempts after a failure. */
export function withRetry(execution: Execution, next: Next): Future<Outcome> {
  const { core, invocation, now } = execution;
  execution.history = new AttemptHistory(execution.outerAttempts);
  core.budget.noteCall(now);
  const { successes } = (core.peek(invocation.key) ?? core.root).counts;
  return next(execution.fork()).then((outcome) => {
    if (!wantsRetry(execution, outcome)) return outcome;
    return Future.from(retry(execution, next, outcome, new RetryPlanner(execution, successes)));
  });
}

async function retry(execution: Execution, next: Next, first: Outcome, planner: RetryPlanner): Promise<Outcome> {
  const history = execution.history!;
  const outerHistories = history.outerAttempts.map((outer) => outer.history!);
  let outcome = first;
  do {
    const plan = planner.plan(outcome);
    if (plan !== undefined) await backOff(execution, plan);
    if (execution.cancellation !== undefined) {
      discard(outcome.value);
      return execution.cancellation;
    }
    if (!mayRepeat(execution)) return plan && isInterrupted(execution) ? handBack(execution, outcome) : outcome;
    // The calls around this one must not retry what it retries, or has decided not to.
    for (const outer of outerHistories) outer.retriedInside.add(history);
    if (plan === undefined || !isWorthAsking(execution)) return outcome;

    // The failure's body is kept until another attempt really starts, because the caller may yet get it.
    const previous = outcome;
    const attempt = execution.forkAttempt(plan.reason);
    attempt.onStart = () => discard(previous.value);
    outcome = await next(attempt);
    // The earlier error tells the caller more than a refused retry does, or one that found its transaction aborted.
    if (outcome.refusal !== undefined) return isInterrupted(execution) ? handBack(execution, previous) : previous;
    if (previous.kind === 'retry' && outcome.kind === 'bug') return previous;
    if (outcome.value !== previous.value) discard(previous.value);
  } while (wantsRetry(execution, outcome));

  if (isAnswer(outcome.kind)) for (const outer of outerHistories) outer.retriedInside.delete(history);
  return outcome;
}

function wantsRetry(execution: Execution, outcome: Outcome): boolean {
  if (!isRetriable(outcome.kind) || outcome.streamEnd !== undefined) return false;
  const { attempts, when } = execution.settings.retry!;
  // A conflict may have aborted a transaction that an outer call began, so only the outermost retry can help.
  if (outcome.kind === 'retry' && execution.outerAttempts.some(canRetryAsOuterCall)) return false;
  return attempts > 1 && (mayRepeat(execution) || isInterrupted(execution)) && allows(execution, when, outcome.value);
}

function canRetryAsOuterCall({ settings, history, permit }: Execution): boolean {
  const isUndecided = permit!.stage !== 'measured';
  return isUndecided && settings.idempotent && (settings.retry?.attempts ?? 1) > 1 && !history!.forbidsAnother;
}

function isWorthAsking(execution: Execution): boolean {
  const now = performance.now();
  return now < execution.waitsUntil || !isCircuitShut(execution, now);
}

/** The wait ends early when the circuit opens or the app begins to close. */
async function backOff(execution: Execution, { waitMs, isFree }: RetryPlan): Promise<void> {
  const { core } = execution;
  if (waitMs === 0 || core.runtime.isClosing) return;
  const { counts } = nextCircuitOf(execution);
  const { done, end } = sleep(execution, waitMs);
  const reconsider = (): void => {
    if (core.runtime.isClosing || isCircuitShut(execution, performance.now())) end();
  };
  (core.backoffs ??= new Set()).add(reconsider);
  if (isFree) counts.addQueued(1);
  await done;
  if (isFree) counts.addQueued(-1);
  core.backoffs.delete(reconsider);
}
