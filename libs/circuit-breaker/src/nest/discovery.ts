// Finds the classes and instances of an app that use breakers.
import type { InjectionToken } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { homeOf, setHome } from '../breaker/attachments.js';
import { CircuitBreakerRegistry } from '../breaker/registry.js';
import { show } from '../errors/wording.js';
import type { Problems } from '../options/problems.js';
import { declareGuard, methodSchema } from './guards.js';
import { dependenciesOf, protectionsOf } from './protection.js';

type Module = ModulesContainer extends Map<string, infer Value> ? Value : never;
type Wrapper = Module['providers'] extends Map<InjectionToken, infer Value> ? Value : never;

const watchedFactories = new WeakSet<object>();

export function wrappersOf(modules: ModulesContainer): Wrapper[] {
  return [...modules.values()].flatMap((module) => [
    ...module.providers.values(),
    ...module.controllers.values(),
    ...module.injectables.values(),
  ]);
}

export function providersOf(modules: ModulesContainer, token: InjectionToken): Wrapper[] {
  return [...modules.values()].flatMap((module) => module.providers.get(token) ?? []);
}

/** The class of a provider. That of a factory is known only once it has run. */
export function classOf({ inject, metatype, instance }: Wrapper): { name: string; prototype: object } | undefined {
  const isMade = typeof instance === 'object' && instance !== null;
  const type: unknown =
    !inject && metatype ? metatype : isMade ? Object.getPrototypeOf(instance)?.constructor : undefined;
  return typeof type === 'function' && type !== Object ? type : undefined;
}

/** A transient provider has one for each of its consumers. */
export function instancesOf(wrapper: Wrapper): unknown[] {
  return [wrapper.instance, ...wrapper.getStaticTransientInstances().map((host) => host?.instance)];
}

/** Nest injects nothing into the instances of `useValue` and `useFactory`, so they are told their registry here. */
export function adoptInstances(modules: ModulesContainer, registry: CircuitBreakerRegistry): void {
  const adopt = (instance: unknown): unknown => {
    if (typeof instance !== 'object' || instance === null) return instance;
    if (protectionsOf(Object.getPrototypeOf(instance)).length === 0) return instance;
    // A value may be listed in one testing module after another, and then belongs to the latest.
    const home = homeOf(instance);
    if (home === undefined || home instanceof CircuitBreakerRegistry) setHome(instance, registry);
    return instance;
  };
  for (const wrapper of wrappersOf(modules)) {
    const { inject, metatype } = wrapper;
    if (inject || !metatype) instancesOf(wrapper).forEach(adopt);
    if (!inject || !metatype || watchedFactories.has(wrapper)) continue;
    // A request-scoped or transient factory's instances can be found nowhere but at the factory.
    watchedFactories.add(wrapper);
    wrapper.metatype = new Proxy(metatype, {
      apply(factory, self, args): unknown {
        const made: unknown = Reflect.apply(factory, self, args);
        return made instanceof Promise ? made.then(adopt) : adopt(made);
      },
    });
  }
}

export function declareUsers(modules: ModulesContainer, registry: CircuitBreakerRegistry, problems: Problems): void {
  for (const type of new Set(wrappersOf(modules).map(classOf))) {
    if (type?.prototype === undefined) continue;
    for (const protection of protectionsOf(type.prototype)) {
      if (protection.fn !== undefined) declareGuard(registry, type.prototype, protection, problems);
      else {
        const method = `${type.name}.${String(protection.method)}`;
        problems.add(`${method} has @Signal() or @Target(), but no @CircuitBreaker() to fill it in.`);
      }
    }
    for (const { name, interceptor } of dependenciesOf(type)) {
      if (interceptor === undefined) {
        registry.catalog.use(name, { user: `@InjectBreaker() in ${type.name}` }, problems);
      } else {
        const user = `CircuitBreakerInterceptor(${show(name)})`;
        const { key, ...own } = problems.parseEach(methodSchema, interceptor.options, user);
        registry.catalog.use(name, { user, own, builtIn: { timeout: false }, hasKey: true }, problems);
      }
    }
  }
}
