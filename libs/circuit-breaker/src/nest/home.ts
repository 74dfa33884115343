// Finds the registry that an instance belongs to.
import { Inject } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { HOME, homeOf, setHome } from '../breaker/attachments.js';
import { CircuitBreakerRegistry } from '../breaker/registry.js';
import { processWide } from '../errors/brand.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { App } from './app.js';
import { instancesOf, wrappersOf } from './discovery.js';

const ownRegistries = processWide('own-registries', () => new WeakMap<object, CircuitBreakerRegistry>());

/**
 * Has Nest give each instance of the class its `ModuleRef`. Injecting the registry would be a cycle when
 * `forRootAsync` depends on a decorated service, and an obscure error when the module is missing.
 */
export function injectHome(prototype: object): void {
  if (HOME in prototype) return;
  Object.defineProperty(prototype, HOME, {
    set(this: object, moduleRef: object) {
      setHome(this, moduleRef);
    },
  });
  Inject(ModuleRef)(prototype, HOME);
}

export function missingModule(user: string): CircuitBreakerSetupError {
  return new CircuitBreakerSetupError(
    `${user} needs a circuit breaker, but this Nest app has none. Add CircuitBreakerModule.forRoot() to the imports ` +
      "of its root module. In a test, import CircuitBreakerTestingModule from 'nestjs-firebreak/testing'.",
  );
}

/** `user` names the method in an error. One that `needsApp` throws where another would get a registry of its own. */
export function registryOf(instance: object, user: () => string, needsApp: boolean): CircuitBreakerRegistry {
  const home = homeOf(instance);
  if (home instanceof CircuitBreakerRegistry) return home;
  // An auto-mocking library may have injected a mock in its place.
  if (home instanceof ModuleRef) {
    const app = App.of(home['container'].getModules());
    if (app === undefined && needsApp) throw missingModule(user());
    return app?.registry ?? ownRegistry(home);
  }

  const open = App.open();
  const { initialised } = App;
  if (open.length !== 1 || initialised.size !== 1) {
    // It may be a `useValue` or `useFactory` provider that is lazily loaded, or was being made when the app started.
    const owner = open.find(({ modules }) => wrappersOf(modules).flatMap(instancesOf).includes(instance));
    if (owner !== undefined) setHome(instance, owner.registry);
    if (owner !== undefined) return owner.registry;
  }
  if (initialised.size > 1 && needsApp) {
    throw new CircuitBreakerSetupError(
      `${user()} was called on an instance made with new, and ${initialised.size} Nest apps are running. ` +
        'Say which it belongs to: registry.attach(instance).',
    );
  }
  const [only] = initialised;
  return initialised.size === 1 ? only!.registry : ownRegistry(instance);
}

function ownRegistry(instance: object): CircuitBreakerRegistry {
  let registry = ownRegistries.get(instance);
  if (registry === undefined) {
    ownRegistries.set(instance, (registry = new CircuitBreakerRegistry()));
    registry.catalog.isLenient = true;
  }
  return registry;
}
