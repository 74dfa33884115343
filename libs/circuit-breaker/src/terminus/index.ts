export { CircuitBreakerHealthIndicator, type HealthOptions } from './circuit-breaker.health.js';
