// Finds the classes and instances of an app that use breakers. It only reads.
import type { InjectionToken, Type } from '@nestjs/common';
import type { DiscoveryService, ModulesContainer } from '@nestjs/core';
import type { Problems } from '../config/problems.js';
import { show } from '../errors/wording.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { declareMethod } from './protected-methods.js';
import { dependenciesOf, protectionsOf } from './protection.js';

type Provider = ReturnType<DiscoveryService['getProviders']>[number];

export type AppModule = NonNullable<ReturnType<ModulesContainer['get']>>;

/** A class, as one module provides it. */
export interface Member {
  readonly module: AppModule;
  readonly type: Type;
}

/** What `DiscoveryService` lists, and also the guards and interceptors, which it leaves out. */
function providersIn({ providers, controllers, injectables }: AppModule): Provider[] {
  return [providers, controllers, injectables].flatMap((each) => [...each.values()]);
}

function everyProvider(modules: ModulesContainer): Provider[] {
  return [...modules.values()].flatMap(providersIn);
}

export function providersOf(modules: ModulesContainer, token: InjectionToken): Provider[] {
  return [...modules.values()].flatMap((module) => module.providers.get(token) ?? []);
}

/** The protected instances of `useValue` and `useFactory` providers. */
export function suppliedInstances(modules: ModulesContainer): object[] {
  return everyProvider(modules)
    .filter(({ inject, metatype }) => inject || !metatype)
    .flatMap((each): unknown[] => [each.instance, ...each.getStaticTransientInstances().map((one) => one?.instance)])
    .filter((instance) => typeof instance === 'object' && instance !== null)
    .filter((instance) => protectionsOf(Object.getPrototypeOf(instance)).length > 0);
}

/** The class of a factory is known only once it has run. */
export function membersOf(modules: ModulesContainer): Member[] {
  return [...modules.values()].flatMap((module) =>
    providersIn(module).flatMap(({ inject, metatype, instance }) => {
      const type: unknown = !inject && metatype ? metatype : Object.getPrototypeOf(Object(instance))?.constructor;
      return typeof type === 'function' && type.prototype !== undefined ? [{ module, type: type as Type }] : [];
    }),
  );
}

export function classesOf(modules: ModulesContainer): Set<Type> {
  return new Set(membersOf(modules).map(({ type }) => type));
}

export function interceptorLabel(name: string): string {
  return `CircuitBreakerInterceptor(${show(name)})`;
}

/** Checks every decorator and interceptor of the app against its breakers. */
export function declareUsers(modules: ModulesContainer, registry: CircuitBreakerRegistry, problems: Problems): void {
  for (const { instance } of everyProvider(modules)) {
    // Nest 10 leaves such an interceptor out in silence.
    for (const { name, interceptor } of typeof instance === 'function' ? dependenciesOf(instance) : []) {
      if (interceptor !== undefined) problems.add(`${interceptorLabel(name)} is a class: provide it with useClass.`);
    }
  }
  for (const type of classesOf(modules)) {
    for (const { method, wrappers } of protectionsOf(type.prototype)) {
      for (const wrapper of wrappers) declareMethod(registry, type.prototype, wrapper, problems);
      if (wrappers.length === 0)
        problems.add(
          `${type.name}.${String(method)} has @Signal() or @Target(), but no @CircuitBreaker() to fill it in.`,
        );
    }
    for (const { name, interceptor } of dependenciesOf(type)) {
      if (interceptor === undefined) {
        registry.catalog.use(name, { user: `@InjectBreaker() in ${type.name}` }, problems);
      } else {
        const user = interceptorLabel(name);
        const own = interceptor.parseCallOptions(problems);
        registry.catalog.use(name, { user, own, builtIn: { timeout: false }, hasKey: true }, problems);
      }
    }
  }
}
