import { isAnswer, isRetriable } from '../classify/outcome-kind.js';
import { discard } from '../classify/unread-body.js';
import { AttemptHistory } from './attempt-history.js';
import { allows } from './classify.js';
import { FIRST_TURN, type Attempt, type Call, type TurnStep } from './call.js';
import type { Cancellation } from './cancellation.js';
import { Future } from './future.js';
import { handBack, isInterrupted } from './hand-back.js';
import type { Outcome } from './outcome.js';
import { isCircuitShut, mayRepeat, nextCircuitOf } from './repeating.js';
import { RetryPlanner, type RetryPlan } from './retry-plan.js';
import { sleep } from './wait.js';

/** Makes further attempts after a failure. */
export function withRetry(call: Call, cancellation: Cancellation, next: TurnStep): Future<Outcome> {
  const { core, invocation, now } = call;
  call.history = new AttemptHistory(call.outerAttempts);
  core.budget.noteCall(now);
  const { successes } = (core.peek(invocation.key) ?? core.root).counts;
  return next(call, cancellation.fork(), FIRST_TURN).then((outcome) => {
    if (!wantsRetry(call, cancellation, outcome)) return outcome;
    return Future.from(retry(call, cancellation, next, outcome, new RetryPlanner(call, successes)));
  });
}

async function retry(
  call: Call,
  cancellation: Cancellation,
  next: TurnStep,
  first: Outcome,
  planner: RetryPlanner,
): Promise<Outcome> {
  const history = call.history!;
  const outerHistories = history.outerAttempts.map((outer) => outer.call.history!);
  let outcome = first;
  do {
    const plan = planner.plan(outcome);
    if (plan !== undefined) await backOff(call, cancellation, plan);
    if (cancellation.outcome !== undefined) {
      discard(outcome.value);
      return cancellation.outcome;
    }
    if (!mayRepeat(call, cancellation)) return plan && isInterrupted(call) ? handBack(call, outcome) : outcome;
    // The calls around this one must not retry what it retries, or has decided not to.
    for (const outer of outerHistories) outer.retriedInside.add(history);
    if (plan === undefined || !isWorthAsking(call)) return outcome;

    // The failure's body is kept until another attempt really starts, because the caller may yet get it.
    const previous = outcome;
    outcome = await next(
      call,
      cancellation.fork(),
      call.nextTurn(plan.reason, () => discard(previous.value)),
    );
    // The earlier error tells the caller more than a refused retry does, or one that found its transaction aborted.
    if (outcome.refusal !== undefined) return isInterrupted(call) ? handBack(call, previous) : previous;
    if (previous.kind === 'retry' && outcome.kind === 'bug') return previous;
    if (outcome.value !== previous.value) discard(previous.value);
  } while (wantsRetry(call, cancellation, outcome));

  if (isAnswer(outcome.kind)) for (const outer of outerHistories) outer.retriedInside.delete(history);
  return outcome;
}

function wantsRetry(call: Call, cancellation: Cancellation, outcome: Outcome): boolean {
  if (!isRetriable(outcome.kind) || outcome.streamEnd !== undefined) return false;
  const { attempts, when } = call.settings.retry!;
  // A conflict may have aborted a transaction that an outer call began, so only the outermost retry can help.
  if (outcome.kind === 'retry' && call.outerAttempts.some(canRetryAsOuterCall)) return false;
  return attempts > 1 && (mayRepeat(call, cancellation) || isInterrupted(call)) && allows(call, when, outcome.value);
}

function canRetryAsOuterCall({ call: { settings, history }, permit }: Attempt): boolean {
  const isUndecided = permit.stage !== 'measured';
  return isUndecided && settings.idempotent && (settings.retry?.attempts ?? 1) > 1 && !history!.forbidsAnother;
}

function isWorthAsking(call: Call): boolean {
  const now = performance.now();
  return now < call.waitsUntil || !isCircuitShut(call, now);
}

/** The wait ends early when the circuit opens or the app begins to close. */
async function backOff(call: Call, cancellation: Cancellation, { waitMs, isFree }: RetryPlan): Promise<void> {
  const { core } = call;
  if (waitMs === 0 || core.runtime.isClosing) return;
  const { counts } = nextCircuitOf(call);
  const { done, end } = sleep(call, cancellation, waitMs);
  const reconsider = (): void => {
    if (core.runtime.isClosing || isCircuitShut(call, performance.now())) end();
  };
  (core.backoffs ??= new Set()).add(reconsider);
  if (isFree) counts.addQueued(1);
  await done;
  if (isFree) counts.addQueued(-1);
  core.backoffs.delete(reconsider);
}
