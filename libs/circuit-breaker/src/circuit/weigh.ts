import { isAnswer, type OutcomeKind } from '../classify/outcome-kind.js';
import { DEFAULT_TIMEOUT_MS } from '../config/resolve.js';
import type { CallSettings, CircuitSettings } from '../config/settings.js';
import type { Evidence } from './evidence/evidence.js';
import type { CountedKind } from './evidence/sample.js';
import type { Permit } from './permit.js';

/**
 * What the outcome of an attempt that ran counts as. A stated `trip` counts every error. Otherwise a bug says nothing
 * about the dependency. Neither does a caller who gave up, until such callers have waited a whole timeout for nothing.
 */
export function weigh(
  kind: OutcomeKind,
  permit: Permit,
  { timeoutMs, deadlineMs }: CallSettings,
  { trip }: CircuitSettings,
  evidence: Evidence,
  now: number,
): CountedKind {
  if (isAnswer(kind)) return 'success';
  if (kind === 'failure' || kind === 'timeout' || kind === 'unknown-error') return kind;
  const isStated = typeof trip === 'object';
  if (kind === 'bug') return isStated ? 'failure' : 'ignore';
  if (kind === 'deadline') {
    const isOverdue = now - permit.startedAt >= permit.kind.latency.overdueMs;
    const limitMs = timeoutMs === Infinity ? DEFAULT_TIMEOUT_MS : timeoutMs;
    return isStated || isOverdue || evidence.addVainWait(permit, now) >= limitMs ? 'timeout' : 'ignore';
  }
  // A stream that is left after its first value has had its answer.
  if (kind !== 'cancelled' || permit.stage === 'measured') return 'ignore';
  const limitMs = isStated ? Math.min(timeoutMs, deadlineMs) : timeoutMs;
  return evidence.addVainWait(permit, now) >= limitMs ? 'timeout' : 'ignore';
}
