import { isAnswer, type OutcomeKind } from '../classify/outcome-kind.js';
import { DEFAULT_TIMEOUT_MS } from '../config/resolve.js';
import type { CallSettings, CircuitSettings } from '../config/settings.js';
import type { AnswerWatch } from './answer-watch.js';
import type { CountedKind, Permit } from './permit.js';

/**
 * What the outcome of an attempt that ran counts as. A stated `trip` counts every error. Otherwise a bug says nothing
 * about the dependency, and neither does a caller who gave up, unless the dependency should have answered by then.
 */
export function weigh(
  kind: OutcomeKind,
  permit: Permit,
  { timeoutMs, deadlineMs }: CallSettings,
  { trip }: CircuitSettings,
  answers: AnswerWatch,
  now: number,
): CountedKind {
  if (isAnswer(kind)) return 'success';
  if (kind === 'failure' || kind === 'timeout' || kind === 'unknown-error') return kind;
  const isStated = typeof trip === 'object';
  if (kind === 'bug') return isStated ? 'failure' : 'ignore';
  if (kind === 'deadline') {
    const isOverdue = now - permit.startedAt >= permit.baseline!.overdueMs;
    const limitMs = timeoutMs === Infinity ? DEFAULT_TIMEOUT_MS : timeoutMs;
    return isStated || isOverdue || answers.isGivenUpOnHang(permit, limitMs, now) ? 'timeout' : 'ignore';
  }
  // A stream that is left after its first value has had its answer.
  if (kind !== 'cancelled' || permit.latencyMs !== undefined) return 'ignore';
  return answers.isGivenUpOnHang(permit, isStated ? Math.min(timeoutMs, deadlineMs) : timeoutMs, now)
    ? 'timeout'
    : 'ignore';
}
