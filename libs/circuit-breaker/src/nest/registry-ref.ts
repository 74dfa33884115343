// Finds the registry that an instance belongs to.
import { Inject } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { processWide } from '../errors/brand.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { getRegistryRef, REGISTRY_REF, setRegistryRef } from '../registry/attachments.js';
import { CircuitBreakerRegistry } from '../registry/registry.js';
import { App } from './app.js';
import { missingModule } from './missing-module.js';
import { openApps } from './open-apps.js';

const ownRegistries = processWide('own-registries', () => new WeakMap<object, CircuitBreakerRegistry>());

/**
 * Has Nest give each instance of the class its app's modules. Injecting the registry would be a cycle when
 * `forRootAsync` depends on a decorated service, and an obscure error when the module is missing.
 */
export function injectRegistryRef(prototype: object): void {
  if (REGISTRY_REF in prototype) return;
  Object.defineProperty(prototype, REGISTRY_REF, {
    set(this: object, modules: object) {
      setRegistryRef(this, modules);
    },
  });
  Inject(ModulesContainer)(prototype, REGISTRY_REF);
}

/** The app's modules or a registry. It is `undefined` for an instance made with `new` and never attached. */
export function registryRefOf(instance: object): object | undefined {
  return getRegistryRef(instance) ?? openApps.ownerOf(instance)?.registry;
}

/** `user` names the method in an error. One that `needsApp` throws where another would get a registry of its own. */
export function registryOf(instance: object, user: string, needsApp: boolean): CircuitBreakerRegistry {
  const ref = registryRefOf(instance);
  if (ref instanceof CircuitBreakerRegistry) return ref;
  // An auto-mocking library may have injected a mock in its place.
  if (ref instanceof ModulesContainer) {
    const app = App.of(ref);
    if (app === undefined && needsApp) throw missingModule(user);
    return app?.registry ?? ownRegistry(ref);
  }
  if (openApps.running.size > 1 && needsApp) {
    throw new CircuitBreakerSetupError(
      `${user} was called on an instance that Nest did not construct, and ${openApps.running.size} Nest apps are ` +
        'running. Say which it belongs to: registry.attach(instance).',
    );
  }
  return openApps.current?.registry ?? ownRegistry(instance);
}

function ownRegistry(owner: object): CircuitBreakerRegistry {
  let registry = ownRegistries.get(owner);
  if (registry === undefined) {
    ownRegistries.set(owner, (registry = new CircuitBreakerRegistry()));
    registry.catalog.isLenient = true;
  }
  return registry;
}
