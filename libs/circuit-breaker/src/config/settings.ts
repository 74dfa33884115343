// Settings are options after validation, merging and defaults. Durations are milliseconds; `Infinity` means no limit.
import type { ErrorClass, Outcome, Verdict } from './options.js';

export interface TripSettings {
  readonly consecutiveFailures?: number;
  readonly failureCount?: number;
  readonly failureRate?: number;
  readonly slowCallRate?: number;
  readonly slowCallDuration?: number;
  readonly averageLatency?: number;
}

type WindowSettings =
  | { readonly calls: number }
  /** Old calls stay while the window would otherwise hold fewer than `holdCalls`. */
  | { readonly durationMs: number; readonly holdCalls: number };

export interface BackoffSettings {
  readonly initialMs: number;
  readonly maxMs: number;
  readonly factor: number;
  /** Share that may be taken off at random. */
  readonly jitter: number;
}

export interface StepSettings {
  readonly steps: readonly number[];
  readonly stepForMs: number;
}

export interface ThrottleSettings {
  readonly k: number;
  readonly windowMs: number;
}

export interface CircuitSettings {
  readonly trip: TripSettings | 'self-tuning' | false;
  readonly window: WindowSettings;
  readonly minimumCalls: number;
  /** A minimum that the user stated also holds back the self-tuning trip; the default one does not. */
  readonly minimumCallsStated: boolean;
  readonly minimumCallsPerSecond: number;
  readonly sustainForMs: number;
  readonly openFor: BackoffSettings | 'self-tuning';
  readonly probes: number;
  readonly recovery: StepSettings | 'adaptive' | 'immediate';
  readonly throttle: ThrottleSettings | undefined;
  /** Nothing that a user stated holds back the self-tuning trip, so a hang or a growing queue counts too. */
  readonly watchesLatency: boolean;
  /** `trip`, `openFor` and `recovery` all tune themselves, so a call that finds no slot may wait briefly. */
  readonly mayWait: boolean;
}

export interface RetrySettings extends BackoffSettings {
  readonly attempts: number;
  readonly when: ((error: unknown) => boolean) | undefined;
}

export interface CallSettings {
  readonly timeoutMs: number;
  /** Nobody stated the timeout, so it applies only to work that can be stopped. */
  readonly isTimeoutDefault: boolean;
  readonly deadlineMs: number;
  readonly idleTimeoutMs: number;
  readonly waitWhileOpenMs: number;
  readonly retry: RetrySettings | undefined;
  readonly hedge: { readonly afterMs: number; readonly attempts: number } | undefined;
  /** Retries and hedges allowed, as a share of recent calls. */
  readonly budget: number;
  readonly idempotent: boolean;
  readonly detached: boolean;
  readonly classify: ((outcome: Outcome) => Verdict | undefined) | undefined;
  readonly ignoreErrors: readonly ErrorClass[];
}

export interface BulkheadSettings {
  readonly maxConcurrent: number;
  readonly maxQueued: number;
  readonly queueTimeoutMs: number;
  readonly perKey: boolean;
}

export interface RateLimitSettings {
  readonly limit: number;
  readonly perMs: number;
  readonly maxWaitMs: number;
  readonly perKey: boolean;
}

export interface BreakerSettings extends CircuitSettings {
  readonly bulkhead: BulkheadSettings | undefined;
  readonly rateLimit: RateLimitSettings | undefined;
  readonly targets: readonly string[] | undefined;
  readonly strategy: 'rotate' | 'ordered';
  readonly maxKeys: number;
  readonly critical: boolean;
  readonly observeOnly: boolean;
}
