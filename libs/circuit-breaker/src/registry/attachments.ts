import { processWide } from '../errors/brand.js';

/** The hidden property that leads an instance to its registry. It holds the app's modules, or the registry itself. */
export const REGISTRY_REF: unique symbol = Symbol.for('nestjs-firebreak.registry-ref');

const frozen = processWide('attachments', () => new WeakMap<object, object>());

/** The property is not enumerable, so that logging or comparing the instance does not walk the whole app. */
export function setRegistryRef(instance: object, ref: object): void {
  if (!Reflect.defineProperty(instance, REGISTRY_REF, { value: ref, configurable: true, writable: true }))
    frozen.set(instance, ref);
}

export function getRegistryRef(instance: object): object | undefined {
  return (instance as { [REGISTRY_REF]?: object })[REGISTRY_REF] ?? frozen.get(instance);
}
