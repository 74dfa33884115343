export { CircuitBreakerPrometheusModule, type PrometheusOptions } from './circuit-breaker-prometheus.module.js';
