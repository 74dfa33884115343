// Turns what the decorators recorded into protected functions, once for each app and class.
import { BreakerCore } from '../breaker/breaker-core.js';
import { ProtectedFunction, type AnyFunction } from '../adapters/protected-function.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { CallConfig, type CallLayers } from '../breaker/call-config.js';
import { processWide } from '../errors/brand.js';
import { show, suggest } from '../errors/wording.js';
import { Problems } from '../config/problems.js';
import { BREAKER_HINTS, breakerSchema, CALL_HINTS, callSchema, group } from '../config/schema.js';
import { callback } from '../config/values.js';
import { isStatefulFallback, toFallbackPolicy, type FallbackPolicy } from '../fallback/fallback.js';
import { mayChangeThings, ownResponseIndex } from './handlers.js';
import { MethodCache } from './method-cache.js';
import type { Wrapper } from './protection.js';
import { sendingToResponse } from './response-fallback.js';

const key = callback<AnyFunction>('expected a function of the arguments, such as (tenant) => tenant');
export const methodSchema = group({ ...callSchema.shape, key }, CALL_HINTS);
const ownBreakerSchema = group({ ...breakerSchema.shape, key }, BREAKER_HINTS);
const fallbackSchema = group({ when: callback<(error: unknown) => boolean>() });

/** The breaker may not exist while the app is starting, so the function is built on first use. */
type Declared = { config(): CallConfig; build(): ProtectedFunction };

const declared = processWide('declared-methods', () => new MethodCache<Declared>());

export function methodLabel(prototype: object, method: string | symbol): string {
  return `${typeof prototype === 'function' ? prototype.name : prototype.constructor.name}.${String(method)}`;
}

/** `prototype` is the instance's own, which may inherit the method. Throws a setup error if anything is wrong. */
export function protectedFunctionOf(
  registry: CircuitBreakerRegistry,
  prototype: object,
  wrapper: Wrapper,
): ProtectedFunction {
  const problems = new Problems();
  const { build } = declareMethod(registry, prototype, wrapper, problems);
  problems.throwIfAny();
  return build();
}

/** Checks a method's decorators against the app, and makes its own breaker if it has one. */
export function declareMethod(
  registry: CircuitBreakerRegistry,
  prototype: object,
  wrapper: Wrapper,
  problems: Problems,
): Declared {
  const known = declared.get(registry, prototype, wrapper);
  if (known !== undefined) return known;

  const before = problems.found.length;
  const { method, signalIndex, targetIndex, wrappers } = wrapper.protection;
  const user = methodLabel(prototype, method);
  const fallback = declareFallback(prototype, wrapper, user, problems);
  const { config, keyOf } = declareBreaker(registry, prototype, wrapper, user, problems);
  // Only the breaker chooses a target.
  const hasTarget = wrapper.breaker !== undefined || wrappers.length === 1;
  const signature = Object.assign(wrapper, { signalIndex, targetIndex: hasTarget ? targetIndex : undefined });
  let built: ProtectedFunction | undefined;
  const result = { config, build: () => (built ??= new ProtectedFunction(config(), signature, keyOf, fallback)) };
  return problems.found.length === before ? declared.set(registry, prototype, wrapper, result) : result;
}

function declareBreaker(
  registry: CircuitBreakerRegistry,
  prototype: object,
  { breaker, protection: { method, wrappers } }: Wrapper,
  user: string,
  problems: Problems,
): { config: () => CallConfig; keyOf?: AnyFunction } {
  const { catalog, runtime } = registry;
  if (breaker === undefined) {
    // A fallback alone runs through a breaker that is in no registry and never intervenes. Where it stands apart from
    // the method's real breaker, the two agree on what a failure is.
    const real = wrappers.find((each) => each.breaker !== undefined);
    const config = (): CallConfig => {
      const settings = real && declareMethod(registry, prototype, real, new Problems()).config().settings;
      const verdicts = settings && { classify: settings.classify, ignoreErrors: [...settings.ignoreErrors] };
      return new CallConfig(new BreakerCore(user, runtime, { ...verdicts, trip: false, timeout: false }), {
        method: user,
      });
    };
    return { config };
  }

  const isOwn = breaker.name === undefined;
  const name = breaker.name ?? freeName(user, catalog.book.added);
  const owner = isOwn ? `Breaker ${show(name)}` : `Breaker ${show(name)}, in ${user}`;
  const { key: keyOf, ...layer } = problems.parseEach(
    isOwn ? ownBreakerSchema : methodSchema,
    breaker.options ?? {},
    owner,
  );
  const builtIn = mayChangeThings(Reflect.get(prototype, method)) ? { idempotent: false } : undefined;
  const options: CallLayers = { builtIn, own: isOwn ? undefined : layer, method: user };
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
  { breaker, fallback, protection: { method } }: Wrapper,
  user: string,
  problems: Problems,
): FallbackPolicy | undefined {
  if (fallback === undefined) return undefined;
  const owner = `@Fallback() on ${user}${breaker?.name === undefined ? '' : ` (breaker ${show(breaker.name)})`}`;
  const { when } = problems.parse(fallbackSchema, fallback.options ?? {}, owner) ?? {};
  const { answer = `${String(method)}Fallback` } = fallback;
  const isCallable = typeof answer === 'function' || isStatefulFallback(answer);
  const policy = isCallable
    ? toFallbackPolicy(answer as AnyFunction)
    : byName(prototype, method, answer, owner, problems);
  const responseIndex = ownResponseIndex(prototype, method);
  return { ...(responseIndex === undefined ? policy : sendingToResponse(policy, responseIndex)), when };
}

function byName(
  prototype: object,
  method: string | symbol,
  answer: unknown,
  owner: string,
  problems: Problems,
): FallbackPolicy {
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
  // The method is looked up at each call, so that a subclass or a test's spy can replace it.
  return { run: (self, error, args) => Reflect.get(self ?? prototype, answer as string).call(self, error, ...args) };
}
