import { HOME } from '../registry/attachments.js';
import {
  declaredKind,
  disguise,
  failAs,
  type AnyFunction,
  type Kind,
  type ProtectedFunction,
} from '../adapters/protected-function.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { guardOf } from './guards.js';
import { injectHome, registryOf } from './home.js';
import { protectionOf, type Protection } from './protection.js';

/** The method's record. The first of our decorators also wraps the method, so their order changes nothing. */
export function protect(
  decorator: string,
  prototype: object,
  method: string | symbol,
  descriptor?: PropertyDescriptor,
): Protection {
  if (typeof descriptor?.value !== 'function') {
    throw new CircuitBreakerSetupError(`${decorator} goes on a method, not on a class, a property or an accessor.`);
  }
  const protection = protectionOf(prototype, method);
  if (protection.fn !== undefined) return protection;

  const fn: AnyFunction = descriptor.value;
  protection.fn = fn;
  protection.kind = kindOf(fn, Reflect.getMetadata('design:returntype', prototype, method));
  const wrapper = disguise(createWrapper(protection), fn);
  // Nest keeps routes, guards and the like on the function.
  for (const key of Reflect.getOwnMetadataKeys(fn))
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, fn), wrapper);
  descriptor.value = Object.assign(wrapper, fn);
  if (typeof prototype !== 'function') injectHome(prototype);
  return protection;
}

export function kindOf(fn: unknown, returnType: unknown): Kind {
  const declared = declaredKind(fn);
  if (declared !== 'unknown') return declared;
  // By name, since an app may hold two copies of RxJS.
  const { name } = Object(returnType) as { name?: string };
  return name === 'Promise' ? 'promise' : name === 'Observable' ? 'observable' : 'unknown';
}

function createWrapper(protection: Protection): AnyFunction {
  // Nearly every call comes from the same app and class as the last one, and skips the look-up.
  let lastHome: unknown;
  let lastType: unknown;
  let lastGuard: ProtectedFunction | undefined;

  function findGuard(instance: object): ProtectedFunction {
    const prototype =
      typeof instance === 'function' || instance === protection.prototype ? instance : Object.getPrototypeOf(instance);
    const user = (): string => `${instance.constructor.name}.${String(protection.method)}`;
    const registry = registryOf(instance, user, protection.breaker !== undefined);
    return guardOf(registry, protection.method in Object(prototype) ? prototype : protection.prototype, protection);
  }

  return function (this: unknown, ...args: unknown[]): unknown {
    const instance = (this ?? protection.prototype) as { [HOME]?: unknown };
    const home = instance[HOME];
    if (home === undefined || home !== lastHome || instance.constructor !== lastType) {
      try {
        lastGuard = findGuard(instance);
      } catch (setupError) {
        return failAs(protection.kind, setupError);
      }
      lastHome = home;
      lastType = instance.constructor;
    }
    return lastGuard!.call(this, args);
  };
}
