// Turns what the work returned or threw into an outcome, asking the user's `classify` and `ignoreErrors` first.
import { chainOf } from '../classify/error-fields.js';
import { isAnswer, type OutcomeKind } from '../classify/outcome-kind.js';
import { recogniseError, recogniseValue } from '../classify/recognise.js';
import { CallTimeoutError, CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import type { Execution } from './execution.js';
import { Outcome } from './outcome.js';

export function classifyValue(execution: Execution, value: unknown): Outcome {
  if (execution.isFallback) return new Outcome('success', value, false);
  let kind: OutcomeKind = 'success';
  try {
    kind = recogniseValue(value);
  } catch {
    // A value whose getters throw is no HTTP answer.
  }
  return new Outcome(execution.settings.classify ? askUser(execution, { value }, kind) : kind, value, false);
}

export function classifyError(execution: Execution, error: unknown): Outcome {
  if (execution.isFallback) return new Outcome('ignore', error, true);
  const { cancellation, settings } = execution;
  let kind: OutcomeKind = 'unknown-error';
  try {
    const chain = chainOf(error);
    if (chain.some((link) => link instanceof CircuitBreakerSetupError)) return new Outcome('ignore', error, true);
    // The deadline of a call around this one has ended a call inside it.
    if (chain.some((link) => link === cancellation?.value)) return new Outcome(cancellation!.kind, error, true);
    kind = recogniseError(error);
    const isIgnored = settings.ignoreErrors.some((type) => chain.some((link) => link instanceof type));
    if (isIgnored && kind !== 'refused') kind = 'ignore';
  } catch {
    // An error whose getters throw is not recognised.
  }
  return new Outcome(settings.classify ? askUser(execution, { error }, kind) : kind, error, true);
}

/** The outcome of an attempt that has waited for `limitMs` in vain. */
export function classifyTimeout(execution: Execution, limitMs: number): Outcome {
  const { core, invocation } = execution;
  return classifyError(execution, new CallTimeoutError(core.name, limitMs, invocation.config.method));
}

function askUser(
  execution: Execution,
  result: { value: unknown } | { error: unknown },
  kind: OutcomeKind,
): OutcomeKind {
  try {
    const verdict: unknown = execution.settings.classify!.call(execution.invocation.self, result);
    if (verdict === undefined || verdict === null) return kind;
    if (verdict === 'success') return isAnswer(kind) ? kind : 'error' in result ? 'client-error' : verdict;
    if (verdict === 'failure') return kind === 'timeout' ? kind : verdict;
    if (verdict === 'ignore') return kind === 'refused' ? kind : verdict;
    if (verdict === 'retry') return verdict;
    Promise.resolve(verdict).catch(() => {});
    throw new TypeError(`It returned ${show(verdict)}. Return 'success', 'failure', 'ignore', 'retry' or undefined.`);
  } catch (error) {
    execution.report('classify', error);
    return kind;
  }
}

/** Asks a user's `when`. One that throws is reported, and counts as if it had not been given. */
export function allows(execution: Execution, when: ((error: unknown) => boolean) | undefined, error: unknown): boolean {
  try {
    const answer: unknown = when === undefined || when.call(execution.invocation.self, error);
    if (typeof (answer as PromiseLike<unknown> | undefined)?.then !== 'function') return Boolean(answer);
    Promise.resolve(answer).catch(() => {});
    throw new TypeError('It returned a Promise. Return true or false.');
  } catch (thrown) {
    execution.report('when', thrown);
    return true;
  }
}
