// HTTP clients, and the SDKs that are built on them.
import { headerOf, httpStatusOf, type ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { lookUp, type Rule } from '../rules.js';

/** What AWS and Stripe report with status 400, though the request is not at fault. */
const RULES: readonly Rule[] = [
  ['throttled', 'name', /Throttl|^(ProvisionedThroughputExceeded|TooManyRequests)(Exception)?$/],
  ['throttled', 'name', /^((Request|Bandwidth)LimitExceeded|LimitExceededException|PriorRequestNotComplete|SlowDown)$/],
  ['throttled', 'name', /^(StripeRateLimitError|rate_limit)$/],
  ['failure', 'name', /^RequestTimeout(Exception)?$/],
  ['retry', 'name', /^TransactionConflict(Exception)?$/],
];

/** What Anthropic and OpenAI send in a stream that began with status 200. */
const STREAMED: readonly Rule[] = [
  ['failure', 'type', /^(overloaded|api|server)_error$/],
  ['throttled', 'type', /^rate_limit_error$/],
  ['timeout', 'type', /^timeout_error$/],
];

const GRAVEST_FIRST: readonly Finding[] = ['throttled', 'failure', 'retry'];

export function recogniseHttp(error: ErrorFields): Finding | undefined {
  const status = httpStatusOf(error);
  // Older versions of Anthropic's SDK have the type only in the event itself.
  if (status === undefined) return lookUp(STREAMED, { type: error.type ?? error.error?.error?.type });
  // An error with status 200 is about the body, which was cut off or could not be parsed.
  if (status < 300) return undefined;
  if (error.$retryable?.throttling === true) return 'throttled';
  const findings = [findingOfStatus(status, error), ...namesOf(error).map((name) => lookUp(RULES, { name }))];
  return GRAVEST_FIRST.find((finding) => findings.includes(finding)) ?? 'client-error';
}

/** Judges an answer that a client resolved to. */
export function recogniseHttpAnswer(answer: ErrorFields): Finding {
  const status = httpStatusOf(answer);
  return status === undefined || status < 400 ? 'success' : findingOfStatus(status, answer);
}

export function findingOfStatus(status: number, answer: ErrorFields = {}): Finding {
  // A 403 that says when to come back is a rate limit, as GitHub sends it.
  if (status === 429 || (status === 403 && headerOf(answer, 'retry-after') !== undefined)) return 'throttled';
  return status >= 500 || status === 408 ? 'failure' : 'client-error';
}

/** Wherever an SDK may name the trouble. DynamoDB gives one reason for each item of a cancelled transaction. */
function namesOf({ name, code, type, CancellationReasons: reasons }: ErrorFields): unknown[] {
  return [name, code, type, ...(Array.isArray(reasons) ? reasons.map((reason) => reason?.Code) : [])];
}
