export { Breaker } from './breaker/breaker.js';
export type { AttemptContext, ExecuteOptions, ProxyOptions, WrapOptions } from './breaker/call-options.js';
export type { CircuitBreakerEvent, EventOrigin, RefusalReason, RetryReason } from './breaker/events.js';
export type { Gauge, WatchOptions } from './breaker/gauge.js';
export { CircuitBreakerRegistry } from './breaker/registry.js';
export type { SharedState } from './breaker/shared-state.js';
export type { BreakerSnapshot, FleetView, LatencySummary, Totals } from './breaker/snapshot.js';
export type { CircuitBreakerModuleOptions } from './breaker/start-up.js';
export type { Admission } from './circuit/recovery.js';
export type { Trip } from './circuit/ticket.js';
export type { CircuitState } from './errors/circuit-state.js';
export {
  BulkheadFullError,
  CallTimeoutError,
  CircuitBreakerError,
  CircuitBreakerSetupError,
  CircuitOpenError,
  RateLimitedError,
  type CircuitBreakerErrorCode,
  type ErrorBody,
} from './errors/errors.js';
export { CircuitBreaker, type AsyncMethodDecorator, type KeyOption } from './nest/circuit-breaker.decorator.js';
export { CircuitBreakerInterceptor, type InterceptorOptions } from './nest/circuit-breaker.interceptor.js';
export {
  CircuitBreakerModule,
  type CircuitBreakerModuleAsyncOptions,
  type CircuitBreakerOptionsFactory,
} from './nest/circuit-breaker.module.js';
export { Fallback, type FallbackOptions } from './nest/fallback.decorator.js';
export { getBreakerToken, InjectBreaker } from './nest/inject-breaker.decorator.js';
export { Signal, Target } from './nest/parameter.decorators.js';
export type {
  BreakerOptions,
  BulkheadOptions,
  CallOptions,
  Duration,
  ErrorClass,
  Flag,
  HedgeOptions,
  Numeric,
  OpenForOptions,
  Outcome,
  RateLimitOptions,
  RecoverySteps,
  RetryOptions,
  Rules,
  Share,
  ThrottleOptions,
  TripOptions,
  Verdict,
} from './options/options.js';
export type { RulesSource } from './options/rules-source.js';
export type { StatefulFallback } from './policies/fallback.js';
export type { Key } from './policies/key.js';
export { lastGood, type LastGoodOptions } from './policies/last-good.js';
