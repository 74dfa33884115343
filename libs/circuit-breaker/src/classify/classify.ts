import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import type { Outcome } from '../config/options.js';
import type { CallSettings } from '../config/settings.js';
import { chainOf } from './error-fields.js';
import { recogniseError, recogniseValue, type Finding } from './recognise.js';

/** The call whose outcome is judged. */
export interface Judged {
  readonly settings: CallSettings;
  /** `this` for the user's callbacks. */
  readonly self: unknown;
  report(source: string, error: unknown): void;
}

export function classifyValue(call: Judged, value: unknown): Finding {
  let builtIn: Finding = 'success';
  try {
    builtIn = recogniseValue(value);
  } catch {
    // A value whose getters throw is no HTTP answer.
  }
  return call.settings.classify === undefined ? builtIn : overrule(call, { value }, builtIn);
}

export function classifyError(call: Judged, error: unknown): Finding {
  let builtIn: Finding = 'failure';
  try {
    const chain = chainOf(error);
    if (chain.some((link) => link instanceof CircuitBreakerSetupError)) return 'ignore';
    builtIn = recogniseError(error);
    const isIgnored = call.settings.ignoreErrors.some((type) => chain.some((link) => link instanceof type));
    if (isIgnored && builtIn !== 'refused') builtIn = 'ignore';
  } catch {
    // An error whose getters throw is not recognised.
  }
  return call.settings.classify === undefined ? builtIn : overrule(call, { error }, builtIn);
}

function overrule(call: Judged, outcome: Outcome, builtIn: Finding): Finding {
  try {
    const verdict: unknown = call.settings.classify!.call(call.self, outcome);
    if (verdict === undefined || verdict === null) return builtIn;
    if (verdict === 'success') return verdict;
    if (verdict === 'failure') return builtIn === 'timeout' ? builtIn : verdict;
    if (verdict === 'ignore') return builtIn === 'refused' ? builtIn : verdict;
    Promise.resolve(verdict).catch(() => {});
    throw new TypeError(`It returned ${show(verdict)}. Return 'success', 'failure', 'ignore' or undefined.`);
  } catch (error) {
    call.report('classify', error);
    return builtIn;
  }
}

/** Asks a user's `when`. One that throws is reported, and counts as if it had not been given. */
export function allows(call: Judged, when: ((error: unknown) => boolean) | undefined, error: unknown): boolean {
  try {
    const answer: unknown = when === undefined || when.call(call.self, error);
    if (typeof (answer as PromiseLike<unknown> | undefined)?.then !== 'function') return Boolean(answer);
    Promise.resolve(answer).catch(() => {});
    throw new TypeError('It returned a Promise. Return true or false.');
  } catch (thrown) {
    call.report('when', thrown);
    return true;
  }
}
