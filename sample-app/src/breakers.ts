import type { CircuitBreakerModuleOptions } from 'nestjs-firebreak';
import type { HttpOptions } from 'nestjs-firebreak/http';
import type { Endpoints } from './common/endpoints.js';

/** One breaker for each dependency. */
export function breakerOptions(endpoints: Endpoints): CircuitBreakerModuleOptions {
  return {
    defaults: {
      timeout: '2s',
      // Stated so that a few requests by hand show a trip. Left out, both tune themselves to the traffic.
      trip: { consecutiveFailures: 5 },
      openFor: '5s',
    },
    breakers: {
      // Nice to have, so never worth a retry or a long wait.
      recommendations: { timeout: '1s' },
      // The deadline bounds the customer's wait, however the attempts go.
      shippingQuotes: { retry: { attempts: 3 }, deadline: '5s' },
      // While a critical breaker refuses every call, /health is down.
      payments: { retry: { attempts: 2 }, critical: true },
      // A pool: each instance has its own circuit, and a failed attempt moves on to the next instance.
      supplier: { targets: endpoints.suppliers, retry: { attempts: endpoints.suppliers.length } },
    },
  };
}

/** Every request that an `HttpService` sends to this host goes through this breaker, with no decorator. */
export function httpOptions(endpoints: Endpoints): HttpOptions {
  return { hosts: { [new URL(endpoints.recommendations).host]: 'recommendations' } };
}
