// Merging and the built-in defaults.
import type { Layer } from './schema.js';
import type { BackoffSettings, BreakerSettings, CallSettings, RetrySettings } from './settings.js';

export const DEFAULT_TIMEOUT_MS = 10_000;
const DEFAULT_BUDGET = 0.2;
const NO_ERRORS: readonly never[] = [];

/** The other options are replaced whole. */
export const MERGED_BY_FIELD = new Set(['retry', 'hedge', 'throttle', 'bulkhead', 'rateLimit']);

/** Later layers win. `undefined` inherits. */
export function merge(...layers: readonly (Layer | undefined)[]): Layer {
  const merged: Record<string, unknown> = {};
  for (const layer of layers as readonly (Record<string, unknown> | undefined)[]) {
    for (const option in layer) {
      const value = layer[option];
      if (value === undefined) continue;
      const byField = typeof value === 'object' && MERGED_BY_FIELD.has(option);
      if (!byField && isUnset(value)) continue;
      merged[option] = byField ? merge((merged[option] || undefined) as Layer, value as Layer) : value;
    }
  }
  return merged;
}

/** As `{ failureRate: process.env.RATE }` is when the variable is missing. */
function isUnset(value: unknown): boolean {
  const fields = typeof value === 'object' ? Object.values(value!) : [];
  return fields.length > 0 && fields.every((field) => field === undefined);
}

export function resolveCall(options: Layer): CallSettings {
  const { timeout = DEFAULT_TIMEOUT_MS, deadline, retry, hedge } = options;
  const budget = (retry ? retry.budget : undefined) ?? DEFAULT_BUDGET;
  return {
    timeoutMs: timeout || Infinity,
    isTimeoutDefault: options.timeout === undefined,
    deadlineMs: deadline || Infinity,
    idleTimeoutMs: options.idleTimeout || Infinity,
    waitWhileOpenMs: options.waitWhileOpen || 0,
    retry: retry ? resolveRetry(retry) : undefined,
    hedge: hedge ? { afterMs: hedge.after!, attempts: hedge.attempts ?? 2 } : undefined,
    budget: budget === false ? Infinity : budget,
    idempotent: options.idempotent ?? true,
    detached: options.detached ?? false,
    classify: options.classify,
    ignoreErrors: options.ignoreErrors ?? NO_ERRORS,
  };
}

/** Expects options that have no conflicts. */
export function resolveBreaker(options: Layer): BreakerSettings {
  const { window, recovery = 'adaptive', throttle, bulkhead, rateLimit, targets } = options;
  const windowCalls = typeof window === 'object' ? window.calls! : undefined;
  const minimumCalls = options.minimumCalls ?? Math.min(10, windowCalls ?? Infinity);
  return {
    trip: options.trip ?? 'self-tuning',
    window:
      typeof window === 'object'
        ? { calls: window.calls! }
        : { durationMs: window ?? 10_000, holdCalls: window === undefined ? minimumCalls : 0 },
    minimumCalls,
    minimumCallsStated: options.minimumCalls !== undefined,
    minimumCallsPerSecond: options.minimumCallsPerSecond ?? 0,
    sustainForMs: options.sustainFor ?? 0,
    openFor: resolveOpenFor(options.openFor),
    probes: options.probes ?? 1,
    recovery: typeof recovery === 'object' ? { steps: recovery.steps!, stepForMs: recovery.stepFor ?? 5000 } : recovery,
    throttle: throttle ? { k: throttle.k ?? 2, windowMs: throttle.window ?? 120_000 } : undefined,
    watchesLatency: [options.trip, options.minimumCalls, options.minimumCallsPerSecond, options.sustainFor].every(
      (option) => option === undefined,
    ),
    mayWait: options.trip === undefined && options.openFor === undefined && recovery === 'adaptive',
    bulkhead: bulkhead
      ? {
          maxConcurrent: bulkhead.maxConcurrent!,
          maxQueued: bulkhead.maxQueued ?? 0,
          queueTimeoutMs: (bulkhead.queueTimeout ?? DEFAULT_TIMEOUT_MS) || Infinity,
          perKey: bulkhead.perKey ?? false,
        }
      : undefined,
    rateLimit: rateLimit
      ? {
          limit: rateLimit.limit!,
          perMs: rateLimit.per ?? 1000,
          maxWaitMs: rateLimit.maxWait ?? 0,
          perKey: rateLimit.perKey ?? false,
        }
      : undefined,
    targets: targets && [...new Set(targets)],
    strategy: options.strategy ?? 'rotate',
    maxKeys: options.maxKeys ?? 10_000,
    critical: options.critical ?? false,
    observeOnly: options.observeOnly ?? false,
  };
}

function resolveRetry(retry: Exclude<Layer['retry'], false | undefined>): RetrySettings {
  const initialMs = retry.delay ?? 100;
  return {
    attempts: retry.attempts ?? 3,
    initialMs,
    maxMs: retry.maxDelay ?? Math.max(10_000, initialMs),
    factor: retry.factor ?? 2,
    jitter: resolveJitter(retry.jitter, 0.5),
    when: retry.when,
  };
}

function resolveOpenFor(openFor: Layer['openFor']): BackoffSettings | 'self-tuning' {
  if (openFor === undefined) return 'self-tuning';
  if (typeof openFor === 'number') return { initialMs: openFor, maxMs: openFor, factor: 1, jitter: 0 };
  const initialMs = openFor.initial ?? Math.min(1000, openFor.max ?? Infinity);
  return {
    initialMs,
    maxMs: openFor.max ?? Math.max(60_000, initialMs),
    factor: openFor.factor ?? 2,
    jitter: resolveJitter(openFor.jitter, 0.2),
  };
}

function resolveJitter(jitter: number | boolean | undefined, usual: number): number {
  return jitter === undefined || jitter === true ? usual : jitter || 0;
}
