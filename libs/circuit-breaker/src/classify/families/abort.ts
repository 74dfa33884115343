// Work that was cut short on this side, by a client's own timeout or by a caller who gave up.
import { CallTimeoutError } from '../../errors/errors.js';
import { chainOf, type ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { lookUp, type Rule } from '../rules.js';

const RULES: readonly Rule[] = [
  ['timeout', 'name', /^(TimeoutError|APIConnectionTimeoutError)$/],
  // node-fetch 2 says so in `type`.
  ['timeout', 'type', /^(request|body)-timeout$/],
  ['cancelled', 'name', /^(AbortError|CanceledError|CancelError|APIUserAbortError|RequestAbortedError)$/],
  ['cancelled', 'code', /^ERR_CANCELED$/],
];

export function recogniseAbort(error: ErrorFields): Finding | undefined {
  const finding = lookUp(RULES, error);
  // axios drops the abort's reason, but keeps the signal.
  return finding === 'cancelled' && (isTimeout(error) || isTimeout(error.config?.signal?.reason)) ? 'timeout' : finding;
}

/** Whether an abort's reason means that time ran out, as with `AbortSignal.timeout()`. Never throws. */
export function isTimeout(reason: unknown): boolean {
  try {
    return chainOf(reason).some((link) => link instanceof CallTimeoutError || link.name === 'TimeoutError');
  } catch {
    return false;
  }
}
