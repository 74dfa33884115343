import { Global, Inject, Module, type ExistingProvider, type FactoryProvider } from '@nestjs/common';
import { Breaker } from '../registry/breaker.js';
import type { AnyFunction } from '../adapters/protected-function.js';
import { CircuitBreakerRegistry } from '../registry/registry.js';
import { processWide } from '../errors/brand.js';
import { addDependency } from './protection.js';
import { REGISTRY } from './tokens.js';

/** Each name that any `@InjectBreaker()` has so far. */
export const injectedNames = processWide('injected-names', () => new Set<string>());
/** The registry's class, and each of those names. Nest reads the list when it scans an app. */
const providers = processWide('breaker-providers', (): (FactoryProvider | ExistingProvider)[] => []);

@Global()
@Module({ providers, exports: providers })
export class InjectedBreakersModule {}

// Where both builds are loaded, each has its own class for users to inject the registry by.
provideEverywhere({ provide: CircuitBreakerRegistry, useExisting: REGISTRY });

/** The token under which a breaker is injected, for `inject` lists and `overrideProvider`. */
export function getBreakerToken(name: string): string {
  injectedNames.add(name);
  provideEverywhere(breakerProvider(name, REGISTRY));
  return tokenOf(name);
}

function provideEverywhere(provider: FactoryProvider | ExistingProvider): void {
  if (!providers.some(({ provide }) => provide === provider.provide)) providers.push(provider);
}

/** Injects the breaker of this name, into a constructor parameter or a property. */
export function InjectBreaker(name: string): PropertyDecorator & ParameterDecorator {
  return (target: object, property: string | symbol | undefined, index?: number) => {
    addDependency(typeof target === 'function' ? target : target.constructor, { name });
    Inject(getBreakerToken(name))(target, property, index as number);
  };
}

/** `registryToken` stands for the registry once it has the breaker. */
export function breakerProvider(name: string, registryToken: string | symbol): FactoryProvider {
  return {
    provide: tokenOf(name),
    inject: [registryToken],
    useFactory: (registry: CircuitBreakerRegistry) =>
      registry.has(name) ? registry.get(name) : deferred(registry, name),
  };
}

/** Nest quotes the token when it cannot resolve it, so the token names the import to add. */
function tokenOf(name: string): string {
  return `breaker '${name}', from CircuitBreakerModule.forRoot(), or from forFeature() in a lazy module`;
}

/** The name may be another app's, so it is an error only when someone uses the breaker. */
function deferred(registry: CircuitBreakerRegistry, name: string): Breaker {
  const real = (member: string): unknown => Reflect.get(registry.get(name), member);
  const standIn: Breaker = Object.create(Breaker.prototype);
  for (const [member, { get }] of Object.entries(Object.getOwnPropertyDescriptors(Breaker.prototype))) {
    if (member === 'constructor') continue;
    // Reading a method must not throw: packages such as @nestjs/schedule read those of every provider.
    const value = (...args: unknown[]): unknown => (real(member) as AnyFunction).apply(registry.get(name), args);
    Object.defineProperty(standIn, member, get ? { get: () => real(member) } : { value, writable: true });
  }
  return standIn;
}
