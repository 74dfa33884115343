/** Milliseconds, or text such as `'250ms'`, `'2s'` or `'5m'`. */
export type Duration = number | string;

/** A fraction such as `0.5`, or text such as `'50%'`. */
export type Share = number | string;

/** A number. Text from the environment, such as `'5'`, means the same. */
export type Numeric = number | string;

/** `true` or `false`. Text from the environment, such as `'false'`, means the same. */
export type Flag = boolean | string;

/** An argument or a `this` whose type the library cannot see. Annotate it in your callback to have it checked. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Unchecked = any;

/** What a call says about its dependency. `'ignore'`: nothing. `'retry'`: nothing, but it is retried and falls back. */
export type Verdict = 'success' | 'failure' | 'ignore' | 'retry';

/** How an attempt ended: exactly one of the two properties is present. */
export interface Outcome {
  /** What the attempt threw. */
  error?: unknown;
  /** What the attempt resolved to, or a stream's first value. */
  value?: unknown;
}

/** The class of an error, for `ignoreErrors`. */
export type ErrorClass = abstract new (...args: never[]) => unknown;

/** Rules that open the circuit. Reaching any one is enough. */
export interface TripOptions {
  /** Failures in a row, in the order they ended. Ignores the window. */
  consecutiveFailures?: Numeric;
  /** Failures in the window. */
  failureCount?: Numeric;
  /** Share of the window's calls that failed. */
  failureRate?: Share;
  /** Share of the window's calls that took `slowCallDuration` or longer. */
  slowCallRate?: Share;
  /** From when a call is slow. Goes with `slowCallRate`. */
  slowCallDuration?: Duration;
  /** Mean latency of the window's calls. */
  averageLatency?: Duration;
}

/** An open time that grows with each failed probe. */
export interface OpenForOptions {
  /** The first open time. Default: `'1s'`, or `max` if that is shorter. */
  initial?: Duration;
  /** The longest open time. Default: `'1m'`, or `initial` if that is longer. */
  max?: Duration;
  /** Growth after each failed probe. Default: 2. */
  factor?: Numeric;
  /** Up to this share is taken off each open time at random. Default: `'20%'`. */
  jitter?: Share | boolean;
}

/** A recovery that admits stated shares of the traffic in turn. */
export interface RecoverySteps {
  /** Rising shares, such as `['10%', '20%', '50%']`. */
  steps: readonly Share[] | string | undefined;
  /** How long each step lasts at least. Default: `'5s'`. */
  stepFor?: Duration;
}

/** The client-side throttle of Google's SRE book. */
export interface ThrottleOptions {
  /** Requests sent for each one that the dependency accepts. Default: 2. */
  k?: Numeric;
  /** How far back the throttle counts. Default: `'2m'`. */
  window?: Duration;
}

/** When and how often a failed call is repeated. */
export interface RetryOptions<This = unknown> {
  /** Attempts in all, the first included. Default: 3. */
  attempts?: Numeric;
  /** Wait before the first retry. Default: `'100ms'`. */
  delay?: Duration;
  /** Longest wait. A longer `Retry-After` ends the retries. Default: `'10s'`, or `delay` if that is longer. */
  maxDelay?: Duration;
  /** Growth of the wait after each retry. Default: 2. */
  factor?: Numeric;
  /** Up to this share is taken off each wait at random. Default: `'50%'`. */
  jitter?: Share | boolean;
  /** Retries allowed as a share of recent calls, on top of a floor of 10. `false`: no limit. Default: `'20%'`. */
  budget?: Share | false;
  /** Narrows which failures are retried. Default: all. */
  when?(this: This, error: unknown): boolean;
}

/** Races another attempt against a slow one. */
export interface HedgeOptions {
  /** How long an attempt may take before the next one starts. */
  after?: Duration;
  /** Attempts in all, the first included. Default: 2. */
  attempts?: Numeric;
}

/** A limit on calls at once. */
export interface BulkheadOptions {
  /** Calls that may run at once. */
  maxConcurrent?: Numeric;
  /** Calls that may wait for a slot. Default: 0. */
  maxQueued?: Numeric;
  /** Longest wait for a slot. `false`: no limit. Default: `'10s'`. */
  queueTimeout?: Duration | false;
  /** The limit holds for each key or target, instead of the whole breaker. Default: `false`. */
  perKey?: Flag;
}

/** An outbound quota: never more than `limit` calls in any span of `per`. */
export interface RateLimitOptions {
  /** Calls allowed in each span. */
  limit?: Numeric;
  /** Length of the span. Default: `'1s'`. */
  per?: Duration;
  /** How long a call may wait for its turn. Default: 0. */
  maxWait?: Duration;
  /** The limit holds for each key or target, instead of the whole breaker. Default: `false`. */
  perKey?: Flag;
}

/** Options that a breaker, a method or a single call can set. */
export interface CallOptions<This = unknown> {
  /**
   * Limit on each attempt. `false`: none.
   * Default: `'10s'` for work that can be stopped (it takes or reads the signal, or is a stream), otherwise none.
   */
  timeout?: Duration | false;
  /** Limit on the whole call, with its retries and queueing. It also binds the protected calls inside. Default: none. */
  deadline?: Duration | false;
  /** Longest wait between two values of a stream. Default: none. */
  idleTimeout?: Duration | false;
  /** How long a call waits for its circuit to admit it before it is refused. For jobs and consumers. Default: off. */
  waitWhileOpen?: Duration | false;
  /** Repeats a failed call. Default: off. */
  retry?: RetryOptions<This> | Flag;
  /**
   * `false`: the call is never repeated, and neither is an attempt of another call in which it has started.
   * Default: `false` on POST and PATCH handlers, mutations and message handlers, otherwise `true`.
   */
  idempotent?: Flag;
  /**
   * Neither the deadline nor the disconnect of a call around it ends this call, or those inside it.
   * For work that several requests share, such as a token refresh. Default: `false`.
   */
  detached?: Flag;
  /** Races another attempt against a slow one. Default: off. */
  hedge?: HedgeOptions | false;
  /** Judges an outcome. Return `undefined` to ask the built-in classifier. */
  classify?(this: This, outcome: Outcome): Verdict | undefined;
  /** Errors that say nothing about the dependency. Default: none. */
  ignoreErrors?: readonly ErrorClass[];
}

/** Everything that a breaker can set. An option left out is inherited. */
export interface BreakerOptions<This = unknown> extends CallOptions<This> {
  /** Rules that open the circuit. `false`: never. Default: self-tuning. */
  trip?: TripOptions | false;
  /** What the rules look at. Default: 10 s, stretched to hold `minimumCalls`. */
  window?: Duration | { calls: Numeric | undefined };
  /** With fewer calls in the window, rates and averages decide nothing. Default: 10. */
  minimumCalls?: Numeric;
  /** With less traffic, rates and averages decide nothing. Default: none. */
  minimumCallsPerSecond?: Numeric;
  /** How long a rule must stay breached before it opens the circuit. Default: 0. */
  sustainFor?: Duration;
  /** How long the circuit stays open before a probe. Default: self-tuning. */
  openFor?: Duration | OpenForOptions;
  /** Trial calls in half-open. All must succeed. Default: 1. */
  probes?: Numeric;
  /** How traffic returns after the probes. Default: `'adaptive'`. */
  recovery?: 'adaptive' | 'immediate' | RecoverySteps | (string & {});
  /** Refuses a share of calls as the dependency accepts fewer. Default: off. */
  throttle?: ThrottleOptions | Flag;
  /** Limits calls at once. Default: off. */
  bulkhead?: BulkheadOptions | false;
  /** Limits calls over time. Default: off. */
  rateLimit?: RateLimitOptions | false;
  /** Instances of one dependency, as a list or comma-separated text. Makes the breaker a pool. Default: none. */
  targets?: readonly string[] | string;
  /** A pool's choice of target. `'ordered'`: the first that admits the call. Default: `'rotate'`. */
  strategy?: 'rotate' | 'ordered' | (string & {});
  /** Most per-key circuits kept. Default: 10,000. */
  maxKeys?: Numeric;
  /** Health is `down` while this breaker refuses every call. Default: `false`. */
  critical?: Flag;
  /** A trial: refuses nothing, and counts what enforcing would do. Default: `false`. */
  observeOnly?: Flag;
}

/** Options for all breakers and for named ones. */
export interface Rules {
  /** Inherited by every breaker. */
  defaults?: BreakerOptions;
  /** Breakers by name. */
  breakers?: Record<string, BreakerOptions>;
}
