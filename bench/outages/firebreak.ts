import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import type { Contender } from './simulate.js';

export const FIREBREAK: Contender = {
  name: 'nestjs-firebreak, defaults',
  create(timeout) {
    const breaker = new CircuitBreakerRegistry({ breakers: { dependency: { timeout } }, logger: false }).get(
      'dependency',
    );
    return { call: (send) => breaker.execute(send), opens: () => breaker.snapshot().totals.opens };
  },
};
