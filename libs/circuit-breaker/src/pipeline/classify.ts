// Turns what the work returned or threw into an outcome, asking the user's `classify` and `ignoreErrors` first.
import { chainOf } from '../classify/error-fields.js';
import { isAnswer, type OutcomeKind } from '../classify/outcome-kind.js';
import { recogniseError, recogniseValue } from '../classify/recognise.js';
import { CallTimeoutError, CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import type { Call, Run } from './call.js';
import type { Cancellation } from './cancellation.js';
import { Outcome } from './outcome.js';

export function classifyValue({ call, isFallback }: Run, value: unknown): Outcome {
  if (isFallback) return new Outcome('success', value, false);
  let kind: OutcomeKind = 'success';
  try {
    kind = recogniseValue(value);
  } catch {
    // A value whose getters throw is no HTTP answer.
  }
  return new Outcome(call.settings.classify ? askUser(call, { value }, kind) : kind, value, false);
}

export function classifyThrown({ call, cancellation, isFallback }: Run, error: unknown): Outcome {
  return isFallback ? new Outcome('ignore', error, true) : classifyError(call, cancellation, error);
}

export function classifyError(call: Call, { outcome: cancelled }: Cancellation, error: unknown): Outcome {
  const { settings } = call;
  let kind: OutcomeKind = 'unknown-error';
  try {
    const chain = chainOf(error);
    if (chain.some((link) => link instanceof CircuitBreakerSetupError)) return new Outcome('ignore', error, true);
    // The deadline of a call around this one has ended a call inside it.
    if (chain.some((link) => link === cancelled?.value)) return new Outcome(cancelled!.kind, error, true);
    kind = recogniseError(error);
    const isIgnored = settings.ignoreErrors.some((type) => chain.some((link) => link instanceof type));
    if (isIgnored && kind !== 'refused') kind = 'ignore';
  } catch {
    // An error whose getters throw is not recognised.
  }
  return new Outcome(settings.classify ? askUser(call, { error }, kind) : kind, error, true);
}

/** The outcome of an attempt that has waited for `limitMs` in vain. */
export function classifyTimeout(call: Call, cancellation: Cancellation, limitMs: number): Outcome {
  const { core, invocation } = call;
  return classifyError(call, cancellation, new CallTimeoutError(core.name, limitMs, invocation.config.method));
}

function askUser(call: Call, result: { value: unknown } | { error: unknown }, kind: OutcomeKind): OutcomeKind {
  try {
    const verdict: unknown = call.settings.classify!.call(call.invocation.self, result);
    if (verdict === undefined || verdict === null) return kind;
    if (verdict === 'success') return isAnswer(kind) ? kind : 'error' in result ? 'client-error' : verdict;
    if (verdict === 'failure') return kind === 'timeout' ? kind : verdict;
    if (verdict === 'ignore') return kind === 'refused' ? kind : verdict;
    if (verdict === 'retry') return verdict;
    Promise.resolve(verdict).catch(() => {});
    throw new TypeError(`It returned ${show(verdict)}. Return 'success', 'failure', 'ignore', 'retry' or undefined.`);
  } catch (error) {
    call.report('classify', error);
    return kind;
  }
}

/** Asks a user's `when`. One that throws is reported, and counts as if it had not been given. */
export function allows(call: Call, when: ((error: unknown) => boolean) | undefined, error: unknown): boolean {
  try {
    const answer: unknown = when === undefined || when.call(call.invocation.self, error);
    if (typeof (answer as PromiseLike<unknown> | undefined)?.then !== 'function') return Boolean(answer);
    Promise.resolve(answer).catch(() => {});
    throw new TypeError('It returned a Promise. Return true or false.');
  } catch (thrown) {
    call.report('when', thrown);
    return true;
  }
}
