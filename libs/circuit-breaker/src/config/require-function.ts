import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';

export function requireFunction(value: unknown, what: string, owner: string): (...args: unknown[]) => unknown {
  if (typeof value === 'function') return value as (...args: unknown[]) => unknown;
  throw new CircuitBreakerSetupError(`${owner}: ${what} is ${show(value)}: expected a function.`);
}
