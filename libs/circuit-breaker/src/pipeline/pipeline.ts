// The order of the policies, outermost first. Each step runs its policy only if the call uses it:
//
//   cancellation > fallback > deadline > retry > hedge > failover > circuit > rate limit > bulkhead > timeout > the work
import { withBulkhead } from './bulkhead.policy.js';
import { FIRST_TURN, type AttemptStep, type Call, type CallStep, type TurnStep } from './call.js';
import { withCancellation } from './cancellation.policy.js';
import { withCircuit } from './circuit.policy.js';
import { hasDeadline, withDeadline } from './deadline.policy.js';
import { withFailover } from './failover.policy.js';
import { withFallback } from './fallback.policy.js';
import { withHedge } from './hedge.policy.js';
import { withRateLimit, withRateLimitAfterBulkhead } from './rate-limit.policy.js';
import { withRetry } from './retry.policy.js';
import { mayTimeOut, withTimeout } from './timeout.policy.js';
import { withTrial } from './trial.policy.js';
import { runWork } from './work.js';

export const runPipeline: CallStep = (call, cancellation) =>
  (call.invocation.signal ?? call.outerScope)
    ? withCancellation(call, cancellation, fallback)
    : fallback(call, cancellation);

const fallback: CallStep = (call, cancellation) =>
  call.invocation.fallback ? withFallback(call, cancellation, deadline) : deadline(call, cancellation);

const deadline: CallStep = (call, cancellation) =>
  hasDeadline(call) ? withDeadline(call, cancellation, retry) : retry(call, cancellation);

const retry: CallStep = (call, cancellation) =>
  call.settings.retry ? withRetry(call, cancellation, hedge) : hedge(call, cancellation, FIRST_TURN);

const hedge: TurnStep = (call, cancellation, turn) =>
  call.settings.hedge ? withHedge(call, cancellation, turn, failover) : failover(call, cancellation, turn);

const failover: TurnStep = (call, cancellation, turn) =>
  call.core.pool && call.invocation.options.wasNeverSent
    ? withFailover(call, cancellation, turn, circuit)
    : circuit(call, cancellation, turn);

// In a trial the attempt goes straight to its timeout, and a shadow of it takes the way between.
const circuit: TurnStep = (call, cancellation, turn) =>
  call.core.settings.observeOnly
    ? withTrial(call, cancellation, turn, rateLimit, timeout)
    : withCircuit(call, cancellation, turn, rateLimit);

const rateLimit: AttemptStep = (attempt) =>
  attempt.call.core.settings.rateLimit ? withRateLimit(attempt, bulkhead) : bulkhead(attempt);

const bulkhead: AttemptStep = (attempt) =>
  attempt.call.core.settings.bulkhead ? withBulkhead(attempt, rateLimitAgain) : timeout(attempt);

// Calls that leave a bulkhead's queue together are spaced out again, so that the quota holds at the dependency.
const rateLimitAgain: AttemptStep = (attempt) =>
  attempt.call.core.settings.rateLimit ? withRateLimitAfterBulkhead(attempt, timeout) : timeout(attempt);

const timeout: AttemptStep = (attempt) => (mayTimeOut(attempt.call) ? withTimeout(attempt, runWork) : runWork(attempt));

/** Whether a policy may answer the caller while the first attempt's work is still running. */
export function mayOvertakeWork(call: Call): boolean {
  const { invocation, outerScope, settings } = call;
  return (invocation.signal ?? outerScope ?? settings.hedge) !== undefined || mayTimeOut(call) || hasDeadline(call);
}
