// Finds the registry that an instance belongs to.
import { Inject } from '@nestjs/common';
import { ModuleRef, ModulesContainer } from '@nestjs/core';
import { InstanceLoader } from '@nestjs/core/injector/instance-loader.js';
import { HOME, homeOf, setHome } from '../registry/attachments.js';
import { CircuitBreakerRegistry } from '../registry/registry.js';
import { processWide } from '../errors/brand.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { App } from './app.js';
import { adoptInstances } from './discovery.js';

const ownRegistries = processWide('own-registries', () => new WeakMap<object, CircuitBreakerRegistry>());

const watchedLoaders = processWide('watched-loaders', () => new WeakSet<object>());

// An app that lacks the module runs none of our code at boot, and a lazily loaded module may not either. Only a step
// in front of Nest's loader can tell their values and factories from instances made with `new`.
if (!watchedLoaders.has(InstanceLoader)) {
  watchedLoaders.add(InstanceLoader);
  const load = InstanceLoader.prototype.createInstancesOfDependencies;
  InstanceLoader.prototype.createInstancesOfDependencies = function (this: InstanceLoader, ...args) {
    const all = this.container.getModules();
    adoptInstances((args[0] as ModulesContainer | undefined) ?? all, all);
    return load.apply(this, args);
  };
}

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
  const modules = home instanceof ModuleRef ? home['container'].getModules() : home;
  if (modules instanceof ModulesContainer) {
    const app = App.of(modules);
    if (app === undefined && needsApp) throw missingModule(user());
    return app?.registry ?? ownRegistry(modules);
  }

  const { initialised } = App;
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
