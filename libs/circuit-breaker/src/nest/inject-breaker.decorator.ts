import { Global, Inject, Module, type FactoryProvider } from '@nestjs/common';
import { Breaker } from '../breaker/breaker.js';
import type { CircuitBreakerRegistry } from '../breaker/registry.js';
import { processWide } from '../errors/brand.js';
import { App } from './app.js';
import { addDependency } from './protection.js';
import { REGISTRY } from './tokens.js';

/** One provider for each name that any `@InjectBreaker()` has. Nest reads the list when it scans an app. */
const providers = processWide('breaker-providers', (): FactoryProvider[] => []);

@Global()
@Module({ providers, exports: providers })
export class InjectedBreakersModule {}

/** The token under which a breaker is injected, for `inject` lists and `overrideProvider`. */
export function getBreakerToken(name: string): string {
  const token = tokenOf(name);
  if (providers.some(({ provide }) => provide === token)) return token;
  const provider = breakerProvider(name, REGISTRY);
  providers.push(provider);
  // A lazily loaded module's classes come after the scan.
  for (const module of App.open().flatMap((app) => [...app.modules.values()])) {
    if (module.metatype?.name !== InjectedBreakersModule.name) continue;
    module.addProvider(provider);
    module.exports.add(token);
  }
  return token;
}

/** Injects the breaker of this name, into a constructor parameter or a property. */
export function InjectBreaker(name: string): PropertyDecorator & ParameterDecorator {
  return (target: object, property: string | symbol | undefined, index?: number) => {
    addDependency(typeof target === 'function' ? target : target.constructor, { name });
    Inject(getBreakerToken(name))(target, property, index as number);
  };
}

/** `registryToken` stands for the registry once it has the breaker. */
export function breakerProvider(name: string, registryToken: symbol): FactoryProvider {
  return {
    provide: tokenOf(name),
    inject: [registryToken],
    useFactory: (registry: CircuitBreakerRegistry) =>
      registry.has(name) ? registry.get(name) : deferred(registry, name),
  };
}

/** Nest quotes the token when it cannot resolve it, so the token names the import to add. */
function tokenOf(name: string): string {
  return `breaker '${name}', from CircuitBreakerModule.forRoot()`;
}

/** The name may be another app's, so it is an error only when someone uses the breaker. */
function deferred(registry: CircuitBreakerRegistry, name: string): object {
  const members = Object.getOwnPropertyNames(Breaker.prototype).filter((member) => member !== 'constructor');
  const get = (member: string): unknown => {
    const breaker = registry.get(name);
    const value: unknown = Reflect.get(breaker, member);
    return typeof value === 'function' ? value.bind(breaker) : value;
  };
  return Object.defineProperties({}, Object.fromEntries(members.map((member) => [member, { get: () => get(member) }])));
}
