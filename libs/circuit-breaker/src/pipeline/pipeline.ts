// The order of the policies, outermost first. Each step runs its policy only if the call uses it:
//
//   cancellation > fallback > deadline > retry > hedge > failover > circuit > rate limit > bulkhead > timeout > the work
import { withBulkhead } from './bulkhead.policy.js';
import { withCancellation } from './cancellation.policy.js';
import { withCircuit } from './circuit.policy.js';
import { hasDeadline, withDeadline } from './deadline.policy.js';
import type { Execution, Next } from './execution.js';
import { withFailover } from './failover.policy.js';
import { withFallback } from './fallback.policy.js';
import { withHedge } from './hedge.policy.js';
import { withRateLimit, withRateLimitAfterBulkhead } from './rate-limit.policy.js';
import { withRetry } from './retry.policy.js';
import { mayTimeOut, withTimeout } from './timeout.policy.js';
import { runWork } from './work.js';

export const runPipeline: Next = (execution) =>
  (execution.invocation.signal ?? execution.outerScope) ? withCancellation(execution, fallback) : fallback(execution);

const fallback: Next = (execution) =>
  execution.invocation.fallback ? withFallback(execution, deadline) : deadline(execution);

const deadline: Next = (execution) => (hasDeadline(execution) ? withDeadline(execution, retry) : retry(execution));

const retry: Next = (execution) => (execution.settings.retry ? withRetry(execution, hedge) : hedge(execution));

const hedge: Next = (execution) => (execution.settings.hedge ? withHedge(execution, failover) : failover(execution));

const failover: Next = (execution) =>
  execution.invocation.options.wasNeverSent && execution.core.pool
    ? withFailover(execution, circuit)
    : circuit(execution);

const circuit: Next = (execution) => withCircuit(execution, rateLimit);

const rateLimit: Next = (execution) =>
  execution.core.settings.rateLimit ? withRateLimit(execution, bulkhead) : bulkhead(execution);

const bulkhead: Next = (execution) =>
  execution.core.settings.bulkhead ? withBulkhead(execution, rateLimitAgain) : timeout(execution);

// Calls that leave a bulkhead's queue together are spaced out again, so that the quota holds at the dependency.
const rateLimitAgain: Next = (execution) =>
  execution.core.settings.rateLimit ? withRateLimitAfterBulkhead(execution, timeout) : timeout(execution);

const timeout: Next = (execution) => (mayTimeOut(execution) ? withTimeout(execution, runWork) : runWork(execution));

/** Whether a policy may answer the caller while the first attempt's work is still running. */
export function mayOvertakeWork(execution: Execution): boolean {
  const { invocation, outerScope, settings } = execution;
  return (
    (invocation.signal ?? outerScope ?? settings.hedge) !== undefined || mayTimeOut(execution) || hasDeadline(execution)
  );
}
