export { Breaker } from './registry/breaker.js';
export type { AttemptContext, ExecuteOptions, ProxyOptions, WrapOptions } from './registry/call-options.js';
export type { CircuitBreakerEvent, EventOrigin, RefusalReason, RetryReason } from './metrics/events.js';
export type { Gauge, WatchOptions } from './registry/gauge.js';
export { CircuitBreakerRegistry } from './registry/registry.js';
export type { SharedState } from './registry/shared-state.js';
export type { BreakerSnapshot, FleetView, HeldBack, LatencySummary, Totals, Trial } from './metrics/snapshot.js';
export type { CircuitBreakerModuleOptions } from './registry/start-up.js';
export type { Admission } from './circuit/limit.js';
export type { FailureDescription } from './classify/describe-failure.js';
export type { Trip } from './circuit/permit.js';
export type { CircuitState } from './errors/circuit-state.js';
export {
  BulkheadFullError,
  CallTimeoutError,
  CircuitBreakerError,
  CircuitBreakerSetupError,
  CircuitOpenError,
  OverloadedError,
  RateLimitedError,
  type CircuitBreakerErrorCode,
  type ErrorBody,
} from './errors/errors.js';
export { CircuitBreaker, type AsyncMethodDecorator, type KeyOption } from './nest/circuit-breaker.decorator.js';
export { CircuitBreakerExceptionFilter } from './nest/circuit-breaker-exception.filter.js';
export { CircuitBreakerInterceptor } from './nest/circuit-breaker.interceptor.js';
export type { InterceptorOptions } from './nest/interceptor-options.js';
export type { Priority } from './shedding/load-shedder.js';
export {
  CircuitBreakerModule,
  type CircuitBreakerModuleAsyncOptions,
  type CircuitBreakerOptionsFactory,
} from './nest/circuit-breaker.module.js';
export { Fallback, type FallbackOptions } from './nest/fallback.decorator.js';
export { getBreakerToken, InjectBreaker } from './nest/inject-breaker.decorator.js';
export { Signal, Target } from './nest/parameter.decorators.js';
export { SkipCircuitBreaker } from './nest/skip-circuit-breaker.decorator.js';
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
} from './config/options.js';
export type { RulesSource } from './config/rules-source.js';
export type { StatefulFallback } from './fallback/fallback.js';
export type { Key } from './config/key.js';
export { lastGood, type LastGoodOptions } from './fallback/last-good.js';
