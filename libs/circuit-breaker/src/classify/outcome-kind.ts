/** What the end of an attempt says about the dependency. */
export type OutcomeKind =
  /** It answered. */
  | 'success'
  /** It answered no, as with a 404 or a broken constraint, so it is alive. */
  | 'client-error'
  /** It is unwell: a network error, a 5xx, or throttling. */
  | 'failure'
  /** It did not answer in time. */
  | 'timeout'
  /** The error is not recognised, so it may be the dependency's or the caller's. */
  | 'unknown-error'
  /** The method or its input is at fault, and another attempt would fail in the same way. */
  | 'bug'
  /** It is well, but another attempt may succeed, as after a deadlock. */
  | 'retry'
  /** The call's own deadline ended the attempt, which may only show that the caller is impatient. */
  | 'deadline'
  /** A breaker in this process refused the call. */
  | 'refused'
  /** The caller gave up. */
  | 'cancelled'
  /** The attempt says nothing about the dependency. */
  | 'ignore';

/** Whether the dependency answered. */
export function isAnswer(kind: OutcomeKind): boolean {
  return kind === 'success' || kind === 'client-error';
}

/** Whether another attempt may do better. */
export function isRetriable(kind: OutcomeKind): boolean {
  return kind === 'failure' || kind === 'timeout' || kind === 'unknown-error' || kind === 'retry';
}

/** Whether a fallback answers in the call's place. */
export function needsFallback(kind: OutcomeKind): boolean {
  return isRetriable(kind) || kind === 'bug' || kind === 'deadline' || kind === 'refused';
}

/** Whether something in this process kept the work from its end. */
export function isCutShort(kind: OutcomeKind): boolean {
  return kind === 'cancelled' || kind === 'deadline' || kind === 'refused';
}
