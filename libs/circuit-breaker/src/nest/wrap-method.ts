import { noop } from 'es-toolkit';
import { throwError } from 'rxjs';
import { declaredKind, disguise, failAs } from '../adapters/protected-function.js';
import type { AnyFunction, Kind, ProtectedFunction } from '../adapters/protected-function.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { Log } from '../metrics/log.js';
import { methodLabel, protectedFunctionOf } from './protected-methods.js';
import { protectionOf, type Wrapper } from './protection.js';
import { injectRegistryRef, registryOf, registryRefOf } from './registry-ref.js';

const DECORATORS = { breaker: '@CircuitBreaker()', fallback: '@Fallback()' };

/** A call that cannot be set up may have no app, so its error goes to Nest's logger. */
const setupLog = new Log(noop);

/**
 * Wraps the method for one of our two decorators, which then fills in its `part`. The two share one wrapper, unless
 * another decorator has wrapped the method between them.
 */
export function wrapMethod(
  part: keyof typeof DECORATORS,
  prototype: object,
  method: string | symbol,
  descriptor?: PropertyDescriptor,
): Wrapper {
  const fn: AnyFunction = descriptor?.value;
  if (descriptor === undefined || typeof fn !== 'function')
    throw new CircuitBreakerSetupError(
      `${DECORATORS[part]} goes on a method, not on a class, a property or an accessor.`,
    );
  const protection = protectionOf(prototype, method);
  if (protection.wrappers.some((each) => each[part] !== undefined))
    throw new CircuitBreakerSetupError(`${methodLabel(prototype, method)} has ${DECORATORS[part]} twice. Keep one.`);
  const [inner] = protection.wrappers;
  if (inner?.replacement === fn) return inner;

  const kind = inner !== undefined && declaredKind(fn) === 'unknown' ? inner.kind : kindOf(fn, prototype, method);
  const wrapper: Wrapper = { protection, fn, kind };
  // A fallback runs after the last attempt, so one that stands below the breaker moves up to it.
  if (inner?.fallback !== undefined) [wrapper.fallback, inner.fallback] = [inner.fallback, undefined];
  protection.wrappers.push(wrapper);
  descriptor.value = wrapper.replacement = copyProperties(fn, createReplacement(wrapper));
  if (typeof prototype !== 'function') injectRegistryRef(prototype);
  return wrapper;
}

export function kindOf(fn: unknown, prototype: object, method: string | symbol): Kind {
  const declared = declaredKind(fn);
  if (declared !== 'unknown') return declared;
  // The type is known by its name, since an app may hold two copies of RxJS.
  const name: unknown = Reflect.getMetadata('design:returntype', prototype, method)?.name;
  // SWC says `Promise` of a compiled generator too, so only a call can confirm it.
  return name === 'Promise' ? 'declared-promise' : name === 'Observable' ? 'observable' : 'unknown';
}

/** Nest keeps routes, guards and the like in the function's metadata, and other packages in its properties. */
function copyProperties(from: AnyFunction, to: AnyFunction): AnyFunction {
  for (const key of Reflect.getOwnMetadataKeys(from))
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, from), to);
  return disguise(Object.defineProperties(to, Object.getOwnPropertyDescriptors({ ...from })), from);
}

function createReplacement(wrapper: Wrapper): AnyFunction {
  const { prototype: declaring, method } = wrapper.protection;
  // Nearly every call comes from the same app and class as the last one, and skips the look-up.
  let lastRef: unknown;
  let lastType: unknown;
  let last: ProtectedFunction | undefined;

  function lookUp(instance: object): ProtectedFunction {
    const own = typeof instance === 'function' || instance === declaring ? instance : Object.getPrototypeOf(instance);
    const prototype: object = method in Object(own) ? own : declaring;
    const registry = registryOf(instance, methodLabel(prototype, method), wrapper.breaker !== undefined);
    return protectedFunctionOf(registry, prototype, wrapper);
  }

  return function (this: unknown, ...args: unknown[]): unknown {
    if (wrapper.breaker === undefined && wrapper.fallback === undefined) return wrapper.fn.apply(this, args);
    const instance: object = this ?? declaring;
    const ref = registryRefOf(instance);
    if (ref === undefined || ref !== lastRef || instance.constructor !== lastType) {
      try {
        last = lookUp(instance);
      } catch (setupError) {
        return failSetup(wrapper, setupError);
      }
      lastRef = ref;
      lastType = instance.constructor;
    }
    return last!.call(this, args);
  };
}

/** An Observable that nobody subscribes to would drop its work in silence, so then the error is logged. */
function failSetup({ kind, protection: { prototype, method } }: Wrapper, error: unknown): unknown {
  if (kind !== 'observable') return failAs(kind, error);
  let isHeard = false;
  setImmediate(() => isHeard || setupLog.failure(methodLabel(prototype, method), error));
  return throwError(() => ((isHeard = true), error));
}
