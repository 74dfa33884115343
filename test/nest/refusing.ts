// A service that fails in each of the library's ways, for the specs of each transport.
import { Inject, Injectable, type CanActivate } from '@nestjs/common';
import { CircuitBreaker, CircuitBreakerRegistry, OverloadedError } from 'nestjs-firebreak';
import { never, outcomeOf } from '../support/calls.js';
import { root } from './support.js';

export const SECRET = 'https://user:pass@secret.internal/tenant-7';

export function refusingRoot(options = {}) {
  return root({
    ...options,
    breakers: {
      CIRCUIT_OPEN: { trip: { consecutiveFailures: 1 }, openFor: '1h' },
      CALL_TIMEOUT: { timeout: 1, trip: false },
      BULKHEAD_FULL: { bulkhead: { maxConcurrent: 1 }, timeout: false },
      RATE_LIMITED: { rateLimit: { limit: 1, per: '1h' } },
    },
  });
}

export const CODES = ['CIRCUIT_OPEN', 'CALL_TIMEOUT', 'BULKHEAD_FULL', 'RATE_LIMITED', 'OVERLOADED'];

@Injectable()
export class Refusing {
  constructor(@Inject(CircuitBreakerRegistry) private readonly registry) {}

  /** Rejects with the error of this code. */
  async with(code: string) {
    if (code === 'OVERLOADED') throw new OverloadedError(code);
    if (code === 'CIRCUIT_OPEN') {
      await outcomeOf(this.fail());
      return this.fail();
    }
    const breaker = this.registry.get(code);
    if (code !== 'CALL_TIMEOUT') void outcomeOf(breaker.execute(code === 'BULKHEAD_FULL' ? never : () => 'ok'));
    return breaker.execute(never);
  }

  @CircuitBreaker('CIRCUIT_OPEN', { key: () => SECRET })
  private async fail() {
    throw new Error(`Cannot reach ${SECRET}`);
  }
}

@Injectable()
export class RefusingGuard implements CanActivate {
  constructor(@Inject(Refusing) private readonly refusing) {}

  canActivate() {
    return this.refusing.with('CIRCUIT_OPEN');
  }
}
