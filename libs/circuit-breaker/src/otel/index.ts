export { CircuitBreakerOtelModule, type OtelOptions } from './circuit-breaker-otel.module.js';
