import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import { requireFunction } from '../config/require-function.js';
import { isGrpcMethod, protectUnary } from './grpc.js';
import { declaredKind, disguise, type AnyFunction, type Signature } from './protected-function.js';

type Protect = (signature: Signature) => AnyFunction;
type Members = Record<PropertyKey, unknown>;

/** A stand-in for the client, in which `methods` go through `protect`. All else is the client's own. */
export function proxyOf<Client extends object>(
  client: Client,
  methods: unknown,
  owner: string,
  protect: Protect,
): Client {
  if (Object(client) !== client) {
    throw new CircuitBreakerSetupError(
      `${owner}: the client is ${show(client)}: expected an object. Is it made later?`,
    );
  }
  if (!Array.isArray(methods) || methods.length === 0) {
    throw new CircuitBreakerSetupError(`${owner}: methods is ${show(methods)}: expected a list of method names.`);
  }
  const real = client as Members;
  const guarded = new Map<PropertyKey, AnyFunction>(methods.map((name) => [name, guard(real, name, owner, protect)]));

  // Other methods and getters run on the client itself, or its private fields would be out of their reach.
  const bound = new WeakMap<object, unknown>();
  const apply = (fn: AnyFunction, _self: unknown, args: unknown[]): unknown => {
    const result = Reflect.apply(fn, client, args);
    // A chain such as `client.on(...).send(...)` must not step out of the protection.
    return result === client ? proxy : result;
  };
  const proxy: Client = new Proxy(hasLockedMethod(client) ? (Object.create(client) as Client) : client, {
    get(_target, name) {
      const value = guarded.get(name) ?? real[name];
      if (typeof value !== 'function' || guarded.has(name) || name === 'constructor') return value;
      if (!bound.has(value)) bound.set(value, new Proxy(value as AnyFunction, { apply }));
      return bound.get(value);
    },
    set: (_target, name, value) => Reflect.set(client, name, value),
  });
  return proxy;
}

function guard(client: Members, name: string, owner: string, protect: Protect): AnyFunction {
  const method = requireFunction(client[name], `the client's ${show(name)}`, owner);
  // Looked up at each call, so that a test's spy on the client is seen.
  const current = disguise((...args: unknown[]) => (client[name] as AnyFunction)(...args), method);
  const protectOnClient: Protect = (signature) => protect(signature).bind(client);
  if (isGrpcMethod(method)) {
    if (!method.requestStream && !method.responseStream) return protectUnary(current, protectOnClient);
    throw new CircuitBreakerSetupError(
      `${owner}: ${show(name)} is a gRPC stream, which a breaker can follow only as an Observable. Use Nest's ClientGrpc.`,
    );
  }

  // Thrown at the caller, who waits for the callback and would never look at a rejected Promise.
  let mistake: CircuitBreakerSetupError | undefined;
  const fn: AnyFunction = (...args) => {
    const result = current(...args);
    if (typeof args.at(-1) !== 'function' || isAsynchronous(result)) return result;
    throw (mistake = new CircuitBreakerSetupError(
      `${owner}: ${show(name)} answers through a callback, which a breaker cannot follow. Use wrap(promisify(...)).`,
    ));
  };
  const call = protectOnClient({
    fn: disguise(fn, method),
    kind: emitsEvents(client, name) ? 'hot' : declaredKind(method),
  });
  return disguise((...args: unknown[]) => {
    mistake = undefined;
    const result = call(...args);
    if (mistake === undefined) return result;
    Promise.resolve(result).catch(() => {});
    throw mistake;
  }, method);
}

/** A `ClientProxy` answers a faulty event with a cold Observable. Judged by that, later events would never be sent. */
function emitsEvents(client: Members, name: string): boolean {
  return (name === 'emit' || name === 'emitBatch') && typeof client.dispatchEvent === 'function' && 'send' in client;
}

/** A Proxy may not answer with another value for such a property of its target. */
function hasLockedMethod(client: object): boolean {
  return Reflect.ownKeys(client).some((name) => {
    const { configurable, writable, value } = Reflect.getOwnPropertyDescriptor(client, name)!;
    return !configurable && !writable && typeof value === 'function';
  });
}

function isAsynchronous(result: unknown): boolean {
  const { then, subscribe, [Symbol.asyncIterator]: iterate } = Object(result) as Members;
  return typeof (then ?? subscribe ?? iterate) === 'function';
}
