import { mixin, type CallHandler, type ExecutionContext, type NestInterceptor, type Type } from '@nestjs/common';
import { Observable } from 'rxjs';
import type { Attempt } from '../breaker/attempt.js';
import type { CircuitBreakerRegistry } from '../breaker/registry.js';
import { NO_ARGS, Request, type Invoke } from '../breaker/request.js';
import { Site } from '../breaker/site.js';
import { observeRequest } from '../breaker/stream-call.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import type { CallOptions } from '../options/options.js';
import { parseOrThrow } from '../options/problems.js';
import { toKey, type Key } from '../policies/key.js';
import { interceptorLabel } from './discovery.js';
import { freeName, methodSchema } from './guards.js';
import { isHealthCheck, mayChangeThings } from './handlers.js';
import { injectHome, registryOf } from './home.js';
import { addDependency } from './protection.js';
import { NEVER_SHED } from './tokens.js';
import { kindOf } from './wrap-method.js';

/** Options for one use of `CircuitBreakerInterceptor`. */
export interface InterceptorOptions extends CallOptions {
  /** Chooses the request's circuit. An empty key uses the breaker's own. Default: one circuit for each handler. */
  key?(context: ExecutionContext): Key;
}

type Handler = (context: ExecutionContext, next: CallHandler) => Observable<unknown>;

const labels = new WeakMap<CircuitBreakerRegistry, Map<Type, string>>();

/**
 * A breaker in front of a handler, a controller or the whole app, for a service that sheds its own load.
 * It has no timeout unless one is set, and leaves `@HealthCheck()` handlers alone.
 */
export function CircuitBreakerInterceptor(name: string, options: InterceptorOptions = {}): Type<NestInterceptor> {
  // Bound without being called, it is what Nest instantiates, and Nest 10 then leaves it out in silence.
  if (typeof name !== 'string') {
    throw new CircuitBreakerSetupError(
      `CircuitBreakerInterceptor needs a breaker's name, and got ${show(name)}. Write CircuitBreakerInterceptor('name').`,
    );
  }
  const user = interceptorLabel(name);
  // Outside the class, since a request-scoped controller may get a new interceptor for each request.
  const handlers = new WeakMap<CircuitBreakerRegistry, Map<object, Map<object, Handler>>>();

  function createHandler(registry: CircuitBreakerRegistry, type: Type, method: object & { name: string }): Handler {
    const isAskedFor = (Reflect.getMetadata('__interceptors__', method) ?? []).includes(BreakerInterceptor);
    const isExempt = isHealthCheck(method) || Reflect.hasMetadata(NEVER_SHED, type);
    if (isExempt && !isAskedFor) return (_context, next) => next.handle();

    const { key: keyOf, ...own } = parseOrThrow(methodSchema, options, user);
    const builtIn = { timeout: false as const, idempotent: !mayChangeThings(method) };
    const site = new Site(registry.catalog.engine(name), { builtIn, own });
    const handlerKey = `${labelOf(type, registry)}.${method.name}`;
    const isAsync = kindOf(method, Reflect.getMetadata('design:returntype', type.prototype, method.name)) === 'promise';
    return (context, next) => {
      const key = keyOf === undefined ? handlerKey : toKey(keyOf(context), user);
      const invoke: Invoke = (_request, attempt) =>
        isAsync && attempt.limits?.slot ? holdingSlot(next, attempt) : next.handle();
      return observeRequest(new Request(site, invoke, key, undefined, undefined, undefined, NO_ARGS));
    };
  }

  class BreakerInterceptor implements NestInterceptor {
    intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
      const registry = registryOf(this, () => user, true);
      const [type, method] = [context.getClass(), context.getHandler()];
      let handler = handlers.get(registry)?.get(type)?.get(method);
      if (handler === undefined) {
        const byType = handlers.get(registry) ?? new Map<object, Map<object, Handler>>();
        handler = createHandler(registry, type, method);
        handlers.set(registry, byType.set(type, (byType.get(type) ?? new Map<object, Handler>()).set(method, handler)));
      }
      return handler(context, next);
    }
  }
  injectHome(BreakerInterceptor.prototype);
  addDependency(BreakerInterceptor, { name, interceptor: { options } });
  return mixin(BreakerInterceptor);
}

/** Two versions of an API often have controllers of one name. */
function labelOf(type: Type, registry: CircuitBreakerRegistry): string {
  const known = labels.get(registry) ?? new Map<Type, string>();
  const label = known.get(type) ?? freeName(type.name, new Set(known.values()));
  labels.set(registry, known.set(type, label));
  return label;
}

/** Unsubscribing does not stop an async handler, so it keeps its bulkhead slot until it really answers. */
function holdingSlot(next: CallHandler, attempt: Attempt): Observable<unknown> {
  return new Observable((subscriber) => {
    let settled: (() => void) | undefined = attempt.limits!.linger();
    const answered = (): void => {
      const first = settled;
      settled = undefined;
      first?.();
      if (subscriber.closed) queueMicrotask(() => subscription.unsubscribe());
    };
    const subscription = next.handle().subscribe({
      next: (value) => (answered(), subscriber.next(value)),
      error: (error) => (answered(), subscriber.error(error)),
      complete: () => (answered(), subscriber.complete()),
    });
    return () => (settled === undefined ? subscription.unsubscribe() : undefined);
  });
}
