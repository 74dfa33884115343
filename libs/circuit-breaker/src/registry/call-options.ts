import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import { conflictsIn } from '../config/conflicts.js';
import type { CallOptions, Unchecked } from '../config/options.js';
import { parseOrThrow } from '../config/problems.js';
import { requireFunction } from '../config/require-function.js';
import { merge } from '../config/resolve.js';
import { callSchema } from '../config/schema.js';
import { isAbortSignal } from '../pipeline/abort-watch.js';
import {
  isStatefulFallback,
  toFallbackPolicy,
  type FallbackPolicy,
  type StatefulFallback,
} from '../fallback/fallback.js';
import type { Key } from '../config/key.js';
import { CallConfig } from '../breaker/call-config.js';

/** What the work of `execute` and `observe` is told. */
export interface AttemptContext {
  /** Aborts when this attempt times out or is cancelled. Pass it to the client. */
  readonly signal: AbortSignal;
  /** Counts from 1. */
  readonly attempt: number;
  /** The instance to call, if the breaker is a pool. */
  readonly target: string | undefined;
}

/** Options for one `execute` or `observe`. */
export interface ExecuteOptions<Fallback = unknown> extends CallOptions {
  /** Cancels the call. */
  signal?: AbortSignal;
  /** Answers after a failure or a refusal. */
  fallback?: (error: unknown) => Fallback;
  /** Gives the call the circuit of this key. */
  key?: Key;
}

/** Options for `wrap`. */
export interface WrapOptions<Args extends unknown[] = unknown[], Fallback = unknown> extends CallOptions {
  /** Answers after a failure or a refusal. */
  fallback?: ((error: unknown, ...args: Args) => Fallback) | StatefulFallback;
  /** Gives one circuit to each key. */
  key?: (...args: Args) => Key;
}

/** Options for `proxy`. */
export interface ProxyOptions<Client> extends CallOptions {
  /** The methods to protect. Each must return a Promise, an Observable or an async generator. */
  methods: readonly (keyof Client & string)[];
  /** Gives one circuit to each key. */
  key?(...args: Unchecked[]): Key;
}

/** A call site passes the same options time after time, and validating them costs as much as the call. */
const latestConfigs = new WeakMap<CallConfig, { own: Record<string, unknown>; config: CallConfig }>();

/** The site for the call options among `options`. `others` are the names that the caller handles itself. */
export function configFor(plain: CallConfig, options: object, others: readonly string[]): CallConfig {
  if (typeof options !== 'object' || options === null) {
    throw new CircuitBreakerSetupError(`${plain.core.label}: the options are ${show(options)}: expected an object.`);
  }
  let own: Record<string, unknown> | undefined;
  for (const name in options) {
    if (!others.includes(name)) (own ??= {})[name] = options[name as keyof object];
  }
  if (own === undefined) return plain;
  const latest = latestConfigs.get(plain);
  if (latest !== undefined && isSame(own, latest.own)) return latest.config;
  const { core } = plain;
  const layer = parseOrThrow(callSchema, own, core.label);
  if (layer.retry || layer.hedge) {
    // A call's timeout may be computed, so it is not held against the breaker's other durations.
    const conflicts = conflictsIn(merge(core.options, layer, { timeout: false }));
    if (conflicts.length > 0)
      throw new CircuitBreakerSetupError(conflicts.map(([, text]) => `${core.label}: ${text}.`));
  }
  const config = new CallConfig(core, { own: layer });
  latestConfigs.set(plain, { own, config });
  return config;
}

/** Nested options never count as the same, since the caller may have changed them in place. */
function isSame(options: Record<string, unknown>, others: Record<string, unknown>): boolean {
  for (const name in options) {
    if (typeof options[name] === 'object' || options[name] !== others[name] || !(name in others)) return false;
  }
  for (const name in others) if (!(name in options)) return false;
  return true;
}

export function fallbackFrom(fallback: unknown, owner: string): FallbackPolicy | undefined {
  if (fallback === undefined) return undefined;
  return toFallbackPolicy(isStatefulFallback(fallback) ? fallback : requireFunction(fallback, 'fallback', owner));
}

/** For a single call, which would make a store and throw it away. */
export function statelessFallbackFrom(fallback: unknown, owner: string): FallbackPolicy | undefined {
  if (!isStatefulFallback(fallback)) return fallbackFrom(fallback, owner);
  throw new CircuitBreakerSetupError(
    `${owner}: lastGood() cannot remember across single calls. Use wrap() or @Fallback().`,
  );
}

export function signalFrom(signal: unknown, owner: string): AbortSignal | undefined {
  if (signal === undefined || signal === null || isAbortSignal(signal)) return signal ?? undefined;
  throw new CircuitBreakerSetupError(`${owner}: signal is ${show(signal)}: expected an AbortSignal.`);
}
