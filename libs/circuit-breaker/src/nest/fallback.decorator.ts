import type { Unchecked } from '../config/options.js';
import type { StatefulFallback } from '../fallback/fallback.js';
import type { AsyncMethodDecorator } from './circuit-breaker.decorator.js';
import { wrapMethod } from './wrap-method.js';

/** Narrows when a fallback runs. */
export interface FallbackOptions<This = Unchecked> {
  /** `false` lets the error through to the caller. Default: every failure and refusal falls back. */
  when?(this: This, error: unknown): boolean;
}

/**
 * Answers in the method's place after a failure or a refusal. The fallback gets `(error, ...args)`, and the instance
 * as `this`.
 * @param fallback A method's name, a function or `lastGood()`. Default: the method `<name>Fallback`.
 */
export function Fallback<This = Unchecked>(
  fallback?: string | symbol | ((this: This, error: unknown, ...args: Unchecked[]) => unknown) | StatefulFallback,
  options?: FallbackOptions<This>,
): AsyncMethodDecorator {
  return (target: object, method: string | symbol, descriptor: PropertyDescriptor) => {
    wrapMethod('fallback', target, method, descriptor).fallback = { answer: fallback, options };
  };
}
