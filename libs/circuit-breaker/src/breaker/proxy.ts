import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import { requireFunction } from './call-options.js';
import { declaredKind, disguise, type AnyFunction, type Signature } from './protected-function.js';

/** A stand-in for the client, in which `methods` go through `protect`. All else is the client's own. */
export function proxyOf<Client extends object>(
  client: Client,
  methods: unknown,
  owner: string,
  protect: (signature: Signature) => AnyFunction,
): Client {
  if (!Array.isArray(methods) || methods.length === 0) {
    throw new CircuitBreakerSetupError(`${owner}: methods is ${show(methods)}: expected a list of method names.`);
  }
  const real = client as Record<PropertyKey, unknown>;
  const guarded = new Map<PropertyKey, AnyFunction>();
  for (const name of methods as string[]) {
    const method = requireFunction(real[name], `the client's ${show(name)}`, owner);
    const fn: AnyFunction = (...args) => {
      const result = (real[name] as AnyFunction)(...args);
      if (typeof args.at(-1) === 'function' && !isAsynchronous(result)) {
        throw new CircuitBreakerSetupError(
          `${owner}: ${show(name)} answers through a callback, which a breaker cannot follow. Use wrap(promisify(...)).`,
        );
      }
      return result;
    };
    const call = protect({ fn: disguise(fn, method), kind: declaredKind(method) });
    guarded.set(name, call.bind(client));
  }

  // Other methods and getters run on the client itself, or its private fields would be out of their reach.
  const bound = new WeakMap<object, unknown>();
  return new Proxy(Object.isFrozen(client) ? (Object.create(client) as Client) : client, {
    get(_target, name) {
      const value = guarded.get(name) ?? real[name];
      if (typeof value !== 'function' || guarded.has(name) || name === 'constructor') return value;
      if (!bound.has(value)) bound.set(value, new Proxy(value, { apply: (fn, _self, args) => fn.apply(client, args) }));
      return bound.get(value);
    },
    set: (_target, name, value) => Reflect.set(client, name, value),
  });
}

function isAsynchronous(result: unknown): boolean {
  const { then, subscribe, next } = Object(result) as Record<string, unknown>;
  return typeof (then ?? subscribe ?? next) === 'function';
}
