import { CircuitBreakerSetupError } from '../errors/errors.js';

export function missingModule(user: string): CircuitBreakerSetupError {
  return new CircuitBreakerSetupError(
    `${user} needs a circuit breaker, but this Nest app has none. Add CircuitBreakerModule.forRoot() to the imports ` +
      "of its root module. In a test, import CircuitBreakerTestingModule from 'nestjs-firebreak/testing'.",
  );
}
