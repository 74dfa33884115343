export { CircuitBreakerTester } from './circuit-breaker.tester.js';
export { CircuitBreakerTestingModule } from './circuit-breaker-testing.module.js';
export { InjectedFaultError, type ErrorFaultOptions, type FaultOptions, type LatencyFaultOptions } from './faults.js';
export type { StateOptions } from './states.js';
