import { processWide } from '../errors/brand.js';

/** The hidden property that leads an instance to its app. It holds a `ModuleRef`, the app's modules or a registry. */
export const HOME: unique symbol = Symbol.for('nestjs-firebreak.home');

const frozen = processWide('attachments', () => new WeakMap<object, object>());

/** Not enumerable, so that logging or comparing the instance does not walk the whole app. */
export function setHome(instance: object, home: object): void {
  if (!Reflect.defineProperty(instance, HOME, { value: home, configurable: true, writable: true }))
    frozen.set(instance, home);
}

export function homeOf(instance: object): object | undefined {
  return (instance as { [HOME]?: object })[HOME] ?? frozen.get(instance);
}
