// Turns what the decorators recorded into protected functions, once for each app and class.
import { BreakerCore } from '../breaker/breaker-core.js';
import { ProtectedFunction, type AnyFunction, type Signature } from '../adapters/protected-function.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import type { Runtime } from '../breaker/runtime.js';
import { CallConfig, type CallLayers } from '../breaker/call-config.js';
import { processWide } from '../errors/brand.js';
import { show, suggest } from '../errors/wording.js';
import { Problems } from '../config/problems.js';
import { BREAKER_HINTS, breakerSchema, CALL_HINTS, callSchema, group } from '../config/schema.js';
import { callback } from '../config/values.js';
import { isStatefulFallback, toFallbackPolicy, type FallbackPolicy } from '../fallback/fallback.js';
import { mayChangeThings } from './handlers.js';
import type { Protection } from './protection.js';

const key = callback<AnyFunction>('expected a function of the arguments, such as (tenant) => tenant');
export const methodSchema = group({ ...callSchema.shape, key }, CALL_HINTS);
const ownBreakerSchema = group({ ...breakerSchema.shape, key }, BREAKER_HINTS);
const fallbackSchema = group({ when: callback<(error: unknown) => boolean>() });

/** The engine may not exist while the app is starting, so a guard is built when it is first called for. */
type Guard = () => ProtectedFunction;

// By runtime, because an app's `instrument` option may inject a proxy in the registry's place.
const guards = processWide('guards', () => new WeakMap<Runtime, Map<object, Map<Protection, Guard>>>());

/** `prototype` is the instance's own, which may inherit the method. Throws a setup error if anything is wrong. */
export function guardOf(
  registry: CircuitBreakerRegistry,
  prototype: object,
  protection: Protection,
): ProtectedFunction {
  const known = guards.get(registry.runtime)?.get(prototype)?.get(protection);
  if (known !== undefined) return known();
  const problems = new Problems();
  const guard = declareGuard(registry, prototype, protection, problems);
  problems.throwIfAny();
  return guard();
}

/** Checks a method's decorators against the app, and makes its own breaker if it has one. */
export function declareGuard(
  registry: CircuitBreakerRegistry,
  prototype: object,
  protection: Protection,
  problems: Problems,
): Guard {
  const byPrototype = guards.get(registry.runtime) ?? new Map<object, Map<Protection, Guard>>();
  const byProtection = byPrototype.get(prototype) ?? new Map<Protection, Guard>();
  const known = byProtection.get(protection);
  if (known !== undefined) return known;

  const before = problems.found.length;
  const className = typeof prototype === 'function' ? prototype.name : prototype.constructor.name;
  const user = `${className}.${String(protection.method)}`;
  const fallback = declareFallback(prototype, protection, user, problems);
  const { config, keyOf } = declareBreaker(registry, protection, user, problems);
  let built: ProtectedFunction | undefined;
  const guard: Guard = () => (built ??= new ProtectedFunction(config(), protection as Signature, keyOf, fallback));
  if (problems.found.length === before)
    guards.set(registry.runtime, byPrototype.set(prototype, byProtection.set(protection, guard)));
  return guard;
}

function declareBreaker(
  { catalog, runtime }: CircuitBreakerRegistry,
  { breaker, prototype, method }: Protection,
  user: string,
  problems: Problems,
): { config: () => CallConfig; keyOf?: AnyFunction } {
  // A fallback alone runs through a breaker that is in no registry and never intervenes.
  if (breaker === undefined)
    return { config: () => new CallConfig(new BreakerCore(user, runtime, { trip: false, timeout: false })) };

  const isOwn = breaker.name === undefined;
  const name = breaker.name ?? freeName(user, catalog.book.added);
  const owner = isOwn ? `Breaker ${show(name)}` : `Breaker ${show(name)}, in ${user}`;
  const { key: keyOf, ...layer } = problems.parseEach(
    isOwn ? ownBreakerSchema : methodSchema,
    breaker.options ?? {},
    owner,
  );
  const builtIn = mayChangeThings(Reflect.get(prototype, method)) ? { idempotent: false } : undefined;
  const options: CallLayers = { builtIn, own: isOwn ? undefined : layer };
  if (isOwn) catalog.add(name, layer, problems);
  if (!isOwn || catalog.book.added.has(name))
    catalog.use(name, { ...options, user, hasKey: keyOf !== undefined }, problems);
  return { config: () => new CallConfig(catalog.core(name), options), keyOf };
}

/** Two modules may each have a class of one name, and the two must not share a circuit. */
export function freeName(wanted: string, taken: Pick<Set<string>, 'has'>): string {
  let name = wanted;
  for (let number = 2; taken.has(name); number++) name = `${wanted}#${number}`;
  return name;
}

function declareFallback(
  prototype: object,
  { breaker, fallback, method }: Protection,
  user: string,
  problems: Problems,
): FallbackPolicy | undefined {
  if (fallback === undefined) return undefined;
  const owner = `@Fallback() on ${user}${breaker?.name === undefined ? '' : ` (breaker ${show(breaker.name)})`}`;
  const { when } = problems.parse(fallbackSchema, fallback.options ?? {}, owner) ?? {};
  const { answer = `${String(method)}Fallback` } = fallback;
  if (typeof answer === 'function' || isStatefulFallback(answer))
    return { ...toFallbackPolicy(answer as AnyFunction), when };

  if (typeof answer !== 'string' && typeof answer !== 'symbol') {
    problems.add(`${owner}: the fallback is ${show(answer)}: expected a method's name, a function or lastGood().`);
  } else if (answer === method) {
    problems.add(`${owner}: the fallback is the method itself, which would call itself without end.`);
  } else if (!(answer in prototype)) {
    const hint = suggest(
      String(answer),
      Object.getOwnPropertyNames(prototype).filter((name) => name !== method),
    );
    problems.add(
      `${owner}: the class has no method ${show(answer)}.${hint || ' Add it as a method, not as a property.'}`,
    );
  }
  // Looked up at each call, so that a subclass or a test's spy can replace it.
  return {
    run: (self, error, args) => Reflect.get(self ?? prototype, answer as string).call(self, error, ...args),
    when,
  };
}
