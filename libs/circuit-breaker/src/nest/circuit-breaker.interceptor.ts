import { mixin, type CallHandler, type ExecutionContext, type NestInterceptor, type Type } from '@nestjs/common';
import type { Observable } from 'rxjs';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { CallConfig } from '../breaker/call-config.js';
import { observeHandler } from '../adapters/handler.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import type { CallOptions } from '../config/options.js';
import { parseOrThrow } from '../config/problems.js';
import { toKey, type Key } from '../config/key.js';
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
    const config = new CallConfig(registry.catalog.core(name), { builtIn, own });
    const handlerKey = `${labelOf(type, registry)}.${method.name}`;
    const isAsync = kindOf(method, Reflect.getMetadata('design:returntype', type.prototype, method.name)) === 'promise';
    return (context, next) => {
      const key = keyOf === undefined ? handlerKey : toKey(keyOf(context), user);
      return observeHandler({ config, key, args: context.getArgs(), isAsync, handle: () => next.handle() });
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
