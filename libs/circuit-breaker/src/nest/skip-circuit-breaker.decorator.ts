import { SetMetadata } from '@nestjs/common';
import { SKIP } from './tokens.js';

/**
 * Exempts a handler or a controller from each `CircuitBreakerInterceptor` that is not on the handler itself.
 * It does not affect `@CircuitBreaker()`.
 */
export function SkipCircuitBreaker(): ClassDecorator & MethodDecorator {
  return SetMetadata(SKIP, true);
}
