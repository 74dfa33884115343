// HTTP clients, and the SDKs that are built on them.
import { headerOf, httpStatusOf, type ErrorFields } from '../error-fields.js';
import type { OutcomeKind } from '../outcome-kind.js';
import { lookUp, type Rule } from '../rules.js';

/** What AWS and Stripe report with status 400, though the request is not at fault. */
const RULES: readonly Rule[] = [
  ['failure', 'name', /Throttl|^(ProvisionedThroughputExceeded|TooManyRequests|RequestTimeout)(Exception)?$/],
  ['failure', 'name', /^((Request|Bandwidth)LimitExceeded|LimitExceededException|PriorRequestNotComplete|SlowDown)$/],
  ['failure', 'name', /^(StripeRateLimitError|rate_limit)$/],
  ['retry', 'name', /^TransactionConflict(Exception)?$/],
];

export function recogniseHttp(error: ErrorFields): OutcomeKind | undefined {
  const status = httpStatusOf(error);
  // An error with status 200 is about the body, which was cut off or could not be parsed.
  if (status === undefined || status < 300) return undefined;
  if (isFailing(status, error) || error.$retryable?.throttling === true) return 'failure';
  const kinds = namesOf(error).map((name) => lookUp(RULES, { name }));
  return kinds.includes('failure') ? 'failure' : kinds.includes('retry') ? 'retry' : 'client-error';
}

/** Judges an answer that a client resolved to. */
export function recogniseHttpAnswer(answer: ErrorFields): OutcomeKind {
  const status = httpStatusOf(answer);
  if (status === undefined || status < 400) return 'success';
  return isFailing(status, answer) ? 'failure' : 'client-error';
}

export function isFailingStatus(status: number): boolean {
  return status >= 500 || status === 408 || status === 429;
}

function isFailing(status: number, answer: ErrorFields): boolean {
  // A 403 that says when to come back is a rate limit, as GitHub sends it.
  return isFailingStatus(status) || (status === 403 && headerOf(answer, 'retry-after') !== undefined);
}

/** Wherever an SDK may name the trouble. DynamoDB gives one reason for each item of a cancelled transaction. */
function namesOf({ name, code, type, CancellationReasons: reasons }: ErrorFields): unknown[] {
  return [name, code, type, ...(Array.isArray(reasons) ? reasons.map((reason) => reason?.Code) : [])];
}
