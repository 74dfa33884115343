// Finds the classes and instances of an app that use breakers.
import type { InjectionToken } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { homeOf, setHome } from '../registry/attachments.js';
import { CircuitBreakerRegistry } from '../registry/registry.js';
import { show } from '../errors/wording.js';
import type { Problems } from '../config/problems.js';
import { declareGuard, methodSchema } from './guards.js';
import { dependenciesOf, protectionsOf } from './protection.js';

type Module = ModulesContainer extends Map<string, infer Value> ? Value : never;
type Wrapper = Module['providers'] extends Map<InjectionToken, infer Value> ? Value : never;

/** An app's modules stand in for its registry, which may not exist yet, or at all. */
type Home = CircuitBreakerRegistry | ModulesContainer;

/** For each factory that is watched, the home that its instances get. */
const factoryHomes = new WeakMap<Wrapper, Home>();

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

/** Nest injects nothing into the instances of `useValue` and `useFactory`, so they are told their app here. */
export function adoptInstances(modules: ModulesContainer, home: Home): void {
  for (const wrapper of wrappersOf(modules)) {
    const { inject, metatype, instance } = wrapper;
    if (!inject && metatype) continue;
    if (instance instanceof Promise) instance.then((value) => adopt(value, home)).catch(() => {});
    else adopt(instance, home);
    if (!metatype) continue;
    // A request-scoped or transient factory's instances can be found nowhere but at the factory.
    if (!factoryHomes.has(wrapper)) {
      const adoptMade = (made: unknown): unknown => adopt(made, factoryHomes.get(wrapper)!);
      wrapper.metatype = new Proxy(metatype, {
        apply(factory, self, args): unknown {
          const made: unknown = Reflect.apply(factory, self, args);
          return made instanceof Promise ? made.then(adoptMade) : adoptMade(made);
        },
      });
    }
    factoryHomes.set(wrapper, home);
  }
}

function adopt(instance: unknown, home: Home): unknown {
  if (typeof instance !== 'object' || instance === null) return instance;
  if (protectionsOf(Object.getPrototypeOf(instance)).length === 0) return instance;
  // A value may be listed in one testing module after another, and then belongs to the latest that has a registry.
  const before = homeOf(instance);
  const changesRegistry = before instanceof CircuitBreakerRegistry && home instanceof CircuitBreakerRegistry;
  if (before === undefined || before instanceof ModulesContainer || changesRegistry) setHome(instance, home);
  return instance;
}

export function interceptorLabel(name: string): string {
  return `CircuitBreakerInterceptor(${show(name)})`;
}

export function declareUsers(modules: ModulesContainer, registry: CircuitBreakerRegistry, problems: Problems): void {
  const wrappers = wrappersOf(modules);
  for (const { instance } of wrappers) {
    // Nest 10 leaves such an interceptor out in silence.
    for (const { name, interceptor } of typeof instance === 'function' ? dependenciesOf(instance) : []) {
      if (interceptor !== undefined) problems.add(`${interceptorLabel(name)} is a class: provide it with useClass.`);
    }
  }
  for (const type of new Set(wrappers.map(classOf))) {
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
        const user = interceptorLabel(name);
        const { key, ...own } = problems.parseEach(methodSchema, interceptor.options, user);
        registry.catalog.use(name, { user, own, builtIn: { timeout: false }, hasKey: true }, problems);
      }
    }
  }
}
