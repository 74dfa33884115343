import { backoffMs } from '../circuit/backoff.js';
import { hintsOf } from '../classify/failure-hints.js';
import { isAnswer, isRetriable } from '../classify/outcome-kind.js';
import { discard } from '../classify/unread-body.js';
import { CircuitOpenError } from '../errors/errors.js';
import type { RetryReason } from '../metrics/events.js';
import { AttemptHistory } from './attempt-history.js';
import { allows } from './classify.js';
import type { Execution, Next } from './execution.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';
import { hasUntriedTarget, isCircuitShut, mayRepeat, nextCircuitOf } from './repeating.js';
import { sleep } from './wait.js';

/** A call that waits out an outage pauses at least this long between attempts, whatever `retry.delay` says. */
const OUTAGE_PAUSE_MS = 100;

/** When a call that a closing app has handed back is worth making again, on another instance. */
const HANDED_BACK_MS = 1000;

/** What the retries of one call have used up. */
interface Progress {
  backoffs: number;
  /** Attempts that failed in an outage which the call is waiting out. They do not count toward `retry.attempts`. */
  freeAttempts: number;
  /** The circuit's successes when the call last failed, or began. */
  successesSeen: number;
}

/** The next attempt, and the wait before it. */
interface Plan {
  readonly reason: RetryReason;
  readonly waitMs: number;
  /** The call is waiting out an outage that has not opened the circuit, as when too few calls are made for that. */
  readonly isFree?: boolean;
}

/** Makes further attempts after a failure. */
export function withRetry(execution: Execution, next: Next): Future<Outcome> {
  execution.history = new AttemptHistory();
  execution.core.budget.noteCall(execution.now);
  const successesSeen = (execution.core.peek(execution.invocation.key) ?? execution.circuit).counts.successes;
  return next(execution.fork()).then((outcome) => {
    if (!wantsRetry(execution, outcome)) return outcome;
    return Future.from(retry(execution, next, outcome, { backoffs: 0, freeAttempts: 0, successesSeen }));
  });
}

async function retry(execution: Execution, next: Next, first: Outcome, progress: Progress): Promise<Outcome> {
  // The calls around this one must not retry what it has retried, or has decided not to.
  const outerHistories = execution.outerAttempts.flatMap(({ history }) => history ?? []);
  let hasToldOuterCalls = false;
  const tellOuterCalls = (isRetried: boolean): void => {
    if (isRetried !== hasToldOuterCalls)
      for (const history of outerHistories) history.retriedInside += isRetried ? 1 : -1;
    hasToldOuterCalls = isRetried;
  };

  let outcome = first;
  do {
    const plan = planRetry(execution, outcome, progress);
    if (plan !== undefined) await backOff(execution, plan);
    if (execution.cancellation !== undefined) {
      discard(outcome.value);
      return execution.cancellation;
    }
    if (plan !== undefined && isInterrupted(execution)) return handBack(execution, outcome);
    if (!mayRepeat(execution)) return outcome;
    tellOuterCalls(true);
    if (plan === undefined || !isWorthAsking(execution)) return outcome;

    // The failure's body is kept until another attempt really starts, because the caller may yet get it.
    const previous = outcome;
    const attempt = execution.forkAttempt(plan.reason);
    attempt.onStart = () => discard(previous.value);
    outcome = await next(attempt);
    if (outcome.refusal !== undefined && isInterrupted(execution)) return handBack(execution, previous);
    // The first error tells the caller more than a refused retry does, or one that found its transaction aborted.
    if (outcome.refusal !== undefined || (previous.kind === 'retry' && outcome.kind === 'bug')) return previous;
    discard(outcome.value === previous.value ? undefined : previous.value);
  } while (wantsRetry(execution, outcome));

  if (isAnswer(outcome.kind)) tellOuterCalls(false);
  return outcome;
}

function wantsRetry(execution: Execution, outcome: Outcome): boolean {
  if (!isRetriable(outcome.kind) || outcome.streamEnd !== undefined) return false;
  const { attempts, when } = execution.settings.retry!;
  // A conflict may have aborted a transaction that an outer call began, so only the outermost retry can help.
  if (outcome.kind === 'retry' && execution.outerAttempts.some(canRetryAsOuterCall)) return false;
  return attempts > 1 && (mayRepeat(execution) || isInterrupted(execution)) && allows(execution, when, outcome.value);
}

/** Whether only the app's closing keeps a call with `waitWhileOpen` from trying again. */
function isInterrupted({ core, settings, history, waitsUntil }: Execution): boolean {
  return core.runtime.isClosing && performance.now() < waitsUntil && settings.idempotent && !history!.forbidsAnother;
}

/**
 * Ends the call with a refusal in place of its last failure. By that a consumer tells a job that belongs back in its
 * queue from one that has failed for good.
 */
function handBack({ core, circuit }: Execution, failure: Outcome): Outcome {
  discard(failure.value);
  const error = new CircuitOpenError(core.name, circuit.stateAt(performance.now()), HANDED_BACK_MS);
  error.message = `${core.label} stopped waiting for the dependency: the app is closing.`;
  error.stack = `${error.name}: ${error.message}`;
  error.cause = failure.value;
  return new Outcome('refused', error, true);
}

function canRetryAsOuterCall({ settings, history, permit }: Execution): boolean {
  const isUndecided = permit!.latencyMs === undefined;
  return isUndecided && settings.idempotent && (settings.retry?.attempts ?? 1) > 1 && !history!.forbidsAnother;
}

/** `undefined`: give up. */
function planRetry(execution: Execution, failure: Outcome, progress: Progress): Plan | undefined {
  const { core, settings, history } = execution;
  const retry = settings.retry!;
  const now = performance.now();
  const { retryAfterMs = 0 } = hintsOf(failure.value);
  const isPatient = now < execution.waitsUntil;
  const isFree = isPatient && isInOutage(execution, failure, progress, now);
  if (isFree) progress.freeAttempts++;
  if (history!.count - progress.freeAttempts >= retry.attempts || retryAfterMs === Infinity) return undefined;
  // Moving to another instance adds no load to the one that failed, so it needs no wait and no budget.
  if (hasUntriedTarget(execution, now)) return { reason: 'failover', waitMs: 0 };
  // A patient call waits at the circuit, where it may become the next probe.
  if (isCircuitShut(execution, now)) return isPatient ? { reason: 'retry', waitMs: 0 } : undefined;

  const ownMs = core.runtime.skipBackoff ? 0 : backoffMs(retry, progress.backoffs++);
  const waitMs = Math.ceil(Math.max(ownMs, retryAfterMs, isFree ? OUTAGE_PAUSE_MS : 0));
  if (retryAfterMs > Math.max(retry.maxMs, execution.waitsUntil - now) || now + waitMs >= execution.dueAt)
    return undefined;
  // The budget guards a dependency that is unwell. A conflict shows nothing of the kind.
  if (!isPatient && failure.kind !== 'retry' && !core.budget.spend(settings.budget, now)) return undefined;
  if (isFree && history!.count >= retry.attempts && !core.runtime.isClosing)
    core.runtime.log.stillTrying(core.name, execution.invocation.config.method, history!.count, failure.value);
  return { reason: 'retry', waitMs: core.runtime.skipBackoff && !isFree ? 0 : waitMs, isFree };
}

/** A failure is the call's own only if the dependency has answered other calls since this one last tried. */
function isInOutage(execution: Execution, failure: Outcome, progress: Progress, now: number): boolean {
  const { successes } = nextCircuitOf(execution).counts;
  const hasAnsweredOthers = successes > progress.successesSeen;
  progress.successesSeen = successes;
  return failure.kind !== 'retry' && (!hasAnsweredOthers || execution.circuit.stateAt(now) !== 'closed');
}

function isWorthAsking(execution: Execution): boolean {
  const now = performance.now();
  return now < execution.waitsUntil || !isCircuitShut(execution, now);
}

/** The wait ends early when the circuit opens or the app begins to close. */
async function backOff(execution: Execution, { waitMs, isFree }: Plan): Promise<void> {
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
