import type { Asynchronous } from '../registry/breaker.js';
import type { BreakerOptions, CallOptions, Unchecked } from '../config/options.js';
import type { Key } from '../config/key.js';
import { ownBreakerNames } from './misspelt-names.js';
import { methodLabel } from './protected-methods.js';
import { wrapMethod } from './wrap-method.js';

/** Decorates a method that returns a Promise, an Observable or an async generator. Any other is a compile error. */
export interface AsyncMethodDecorator {
  <Method extends (...args: Unchecked[]) => Asynchronous>(
    target: object,
    method: string | symbol,
    descriptor: TypedPropertyDescriptor<Method>,
  ): void;
  // A second signature makes the type assignable to `MethodDecorator`, which `applyDecorators` asks for.
  (target: object, method: string | symbol, descriptor: TypedPropertyDescriptor<() => Asynchronous>): void;
}

/** Splits a breaker into one circuit for each key. */
export interface KeyOption<This = Unchecked> {
  /** Gets the method's arguments. An empty key uses the breaker's own circuit. Default: one circuit. */
  key?(this: This, ...args: Unchecked[]): Key;
}

/** Runs the method through the configured breaker of this name. `options` apply to this method alone. */
export function CircuitBreaker<This = Unchecked>(
  name: string,
  options?: CallOptions<This> & KeyOption<This>,
): AsyncMethodDecorator;
/** Runs the method through a breaker of its own, named `Class.method`. */
export function CircuitBreaker<This = Unchecked>(
  options?: BreakerOptions<This> & KeyOption<This>,
): AsyncMethodDecorator;
export function CircuitBreaker(first?: string | object, second?: object): AsyncMethodDecorator {
  const breaker =
    typeof first === 'string' ? { name: first, options: second } : { name: undefined, options: first ?? second };
  return (target: object, method: string | symbol, descriptor: PropertyDescriptor) => {
    wrapMethod('breaker', target, method, descriptor).breaker = breaker;
    if (breaker.name === undefined) ownBreakerNames.add(methodLabel(target, method));
  };
}
