import type { CircuitBreakerRegistry } from '../registry/registry.js';

/** Holds one value for each app, class and method. */
export class MethodCache<Value> {
  // The key is the runtime, because an app's `instrument` option may inject a proxy in the registry's place.
  private readonly apps = new WeakMap<object, Map<object, Map<object, Value>>>();

  get({ runtime }: CircuitBreakerRegistry, type: object, method: object): Value | undefined {
    return this.apps.get(runtime)?.get(type)?.get(method);
  }

  set({ runtime }: CircuitBreakerRegistry, type: object, method: object, value: Value): Value {
    const types = this.apps.get(runtime) ?? new Map<object, Map<object, Value>>();
    this.apps.set(runtime, types.set(type, (types.get(type) ?? new Map<object, Value>()).set(method, value)));
    return value;
  }
}
