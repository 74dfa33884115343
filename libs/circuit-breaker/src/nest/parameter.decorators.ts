import { CircuitBreakerSetupError } from '../errors/errors.js';
import { protectionOf } from './protection.js';

function mark(decorator: string, field: 'signalIndex' | 'targetIndex'): ParameterDecorator {
  return (target, method, index) => {
    const protection = method === undefined ? undefined : protectionOf(target, method);
    if (protection === undefined || protection[field] !== undefined) {
      throw new CircuitBreakerSetupError(`${decorator} goes on one parameter of a method.`);
    }
    protection[field] = index;
  };
}

/** Marks the parameter that receives the attempt's `AbortSignal`. A signal that the caller passes there cancels the call. */
export function Signal(): ParameterDecorator {
  return mark('@Signal()', 'signalIndex');
}

/** Marks the parameter that receives the target that a pool chose for the attempt. */
export function Target(): ParameterDecorator {
  return mark('@Target()', 'targetIndex');
}
