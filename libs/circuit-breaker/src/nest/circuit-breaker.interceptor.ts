import { mixin, type CallHandler, type ExecutionContext, type NestInterceptor, type Type } from '@nestjs/common';
import { identity, throwError, type Observable } from 'rxjs';
import { observeHandler } from '../adapters/handler.js';
import { CallConfig } from '../breaker/call-config.js';
import { toKey } from '../config/key.js';
import { parseOrThrow } from '../config/problems.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { UNKNOWN_CALLER } from './caller.js';
import { interceptorLabel } from './explorer.js';
import { grpcCaller } from './grpc-caller.js';
import { interceptorsOf, isEventHandler, isHealthCheck, mayChangeThings } from './handlers.js';
import { httpCaller } from './http-caller.js';
import { interceptorSchema, type InterceptorOptions } from './interceptor-options.js';
import { MethodCache } from './method-cache.js';
import { freeName } from './protected-methods.js';
import { addDependency } from './protection.js';
import { injectRegistryRef, registryOf } from './registry-ref.js';
import { shedIfOverloaded } from './shed.js';
import { SKIP } from './tokens.js';
import { kindOf } from './wrap-method.js';

type Intercept = (context: ExecutionContext, next: CallHandler) => Observable<unknown>;

const labels = new WeakMap<object, Map<Type, string>>();

/**
 * A breaker in front of a handler, a controller or the whole app, for a service that sheds its own load.
 * It has no timeout unless one is set, and leaves alone what has `@SkipCircuitBreaker()` or `@HealthCheck()`.
 */
export function CircuitBreakerInterceptor(name: string, options: InterceptorOptions = {}): Type<NestInterceptor> {
  // Bound without being called, it is what Nest instantiates, and Nest 10 then leaves it out in silence.
  if (typeof name !== 'string') {
    throw new CircuitBreakerSetupError(
      `CircuitBreakerInterceptor needs a breaker's name, and got ${show(name)}. Write CircuitBreakerInterceptor('name').`,
    );
  }
  const user = interceptorLabel(name);
  // The cache is outside the class, since a request-scoped controller may get a new interceptor for each request.
  const cache = new MethodCache<Intercept>();

  function prepare(registry: CircuitBreakerRegistry, type: Type, handler: object & { name: string }): Intercept {
    const isExempt = isHealthCheck(type, handler) || [type, handler].some((each) => Reflect.hasMetadata(SKIP, each));
    if (isExempt && !interceptorsOf(handler).includes(BreakerInterceptor)) return (_context, next) => next.handle();

    const {
      key: keyOf,
      shed,
      priority,
      abortOnDisconnect,
      deadlineHeader,
      ...own
    } = parseOrThrow(interceptorSchema, options, user);
    const method = `${labelOf(type, registry)}.${handler.name}`;
    const builtIn = { timeout: false as const, idempotent: !mayChangeThings(handler) };
    const config = new CallConfig(registry.catalog.core(name), { builtIn, own, method });
    const isAsync = ['promise', 'declared-promise'].includes(kindOf(handler, type.prototype, handler.name));
    // Nobody waits for an event's answer, so a refused one would be lost.
    const mayShed = shed && !isHealthCheck(type, handler) && !isEventHandler(handler);
    const callerOptions = { abortOnDisconnect, deadlineHeader };
    return (context, next) => {
      const key = keyOf === undefined ? method : toKey(keyOf(context), user);
      const overloaded = mayShed ? shedIfOverloaded(config.core, key, context, priority) : undefined;
      const caller = httpCaller(context, callerOptions) ?? grpcCaller(context, callerOptions) ?? UNKNOWN_CALLER;
      const { callerDeadlineMs, responseEnd, onResponseStart, watchHandler = identity } = caller;
      const answer = overloaded
        ? throwError(() => overloaded)
        : observeHandler({
            config,
            key,
            args: context.getArgs(),
            isAsync,
            callerDeadlineMs,
            responseEnd,
            onResponseStart,
            handle: () => watchHandler(next.handle()),
          });
      return caller.deliver(answer);
    };
  }

  class BreakerInterceptor implements NestInterceptor {
    intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
      const registry = registryOf(this, user, true);
      const [type, handler] = [context.getClass(), context.getHandler()];
      const intercept =
        cache.get(registry, type, handler) ?? cache.set(registry, type, handler, prepare(registry, type, handler));
      return intercept(context, next);
    }
  }
  injectRegistryRef(BreakerInterceptor.prototype);
  addDependency(BreakerInterceptor, {
    name,
    interceptor: {
      parseCallOptions(problems) {
        const { key, shed, priority, abortOnDisconnect, deadlineHeader, ...own } = problems.parseEach(
          interceptorSchema,
          options,
          user,
        );
        if (priority !== undefined && options.shed === undefined)
          problems.add(`${user}: priority has no effect without shed. Add shed: true.`);
        return own;
      },
    },
  });
  return mixin(BreakerInterceptor);
}

/** Two versions of an API often have controllers of one name. */
function labelOf(type: Type, { runtime }: CircuitBreakerRegistry): string {
  const known = labels.get(runtime) ?? new Map<Type, string>();
  const label = known.get(type) ?? freeName(type.name, new Set(known.values()));
  labels.set(runtime, known.set(type, label));
  return label;
}
