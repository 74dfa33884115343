// What other decorators say about a method. Optional packages are read through their metadata keys.
import { RequestMethod, type Type } from '@nestjs/common';
import { MetadataScanner } from '@nestjs/core';
import type { AnyFunction } from '../adapters/protected-function.js';

const CHANGING_METHODS = new Set<unknown>([RequestMethod.POST, RequestMethod.PATCH, RequestMethod.ALL]);
const HEALTH_CHECK_CACHE_CONTROL = 'no-cache, no-store, must-revalidate';

export function methodsOf({ prototype }: Type): AnyFunction[] {
  return new MetadataScanner().getAllMethodNames(prototype).map((name) => prototype[name]);
}

/** Whether the class is a controller or a resolver, which are what Nest gives request-scoped global filters to. */
export function isEntryPoint(type: Type): boolean {
  return ['__controller__', '__entryProvider__'].some((key) => Reflect.hasMetadata(key, type));
}

/** Whether the method handles a microservice's messages. */
export function isPatternHandler(handler: object): boolean {
  return Reflect.hasMetadata('microservices:pattern', handler);
}

/** Whether the method handles the messages of a microservice or a gateway. */
export function isMessageHandler(handler: object): boolean {
  return isPatternHandler(handler) || Reflect.hasMetadata('websockets:message_mapping', handler);
}

/** Whether the method has `@EventPattern()`, which is 2 in Nest's `PatternHandler`. */
export function isEventHandler(handler: object): boolean {
  return Reflect.getMetadata('microservices:handler_type', handler) === 2;
}

/** Whether the method handles requests that may be unsafe to repeat. */
export function mayChangeThings(handler: object): boolean {
  return (
    CHANGING_METHODS.has(Reflect.getMetadata('method', handler)) ||
    Reflect.getMetadata('graphql:resolver_type', handler) === 'Mutation' ||
    isMessageHandler(handler) ||
    // The key of @golevelup/nestjs-rabbitmq is a symbol that is not registered.
    Reflect.getMetadataKeys(handler).some((key) => key?.description === 'RABBIT_HANDLER')
  );
}

/**
 * `@HealthCheck()` leaves no mark of its own. It leaves a description if Swagger is installed, and a header that any
 * route may have, which therefore counts only in a controller that injects Terminus's service.
 */
export function isHealthCheck(type: Type, handler: object): boolean {
  if (Reflect.getMetadata('swagger/apiResponse', handler)?.[200]?.description === 'The Health Check is successful')
    return true;
  const headers: { value: unknown }[] = Reflect.getMetadata('__headers__', handler) ?? [];
  const injected: (Type | undefined)[] = [
    ...(Reflect.getMetadata('design:paramtypes', type) ?? []),
    ...(Reflect.getMetadata('self:paramtypes', type) ?? []).map(({ param }: { param: unknown }) => param),
  ];
  return (
    headers.some(({ value }) => value === HEALTH_CHECK_CACHE_CONTROL) &&
    injected.some((each) => each?.name === 'HealthCheckService')
  );
}

export function interceptorsOf(target: object): unknown[] {
  return Reflect.getMetadata('__interceptors__', target) ?? [];
}

/** What `@Catch()` was given. */
export function caughtTypesOf(filterType: object): Type[] {
  return Reflect.getMetadata('__filterCatchExceptions__', filterType) ?? [];
}

/** What `@UseFilters()` gave a class. Nest asks the last first. */
export function filtersOf(type: Type): unknown[] {
  return Reflect.getMetadata('__exceptionFilters__', type) ?? [];
}

export function setFilters(type: Type, filters: unknown[]): void {
  Reflect.defineMetadata('__exceptionFilters__', filters, type);
}

/** The position of `@Res()` in a route that sends its own response, whose return value Nest ignores. */
export function ownResponseIndex(prototype: object, method: string | symbol): number | undefined {
  const type = prototype.constructor;
  // GraphQL records `@Context()` just as HTTP records `@Res()`, so the method must also be a route.
  if (!Reflect.hasMetadata('path', Reflect.get(prototype, method))) return undefined;
  if (Reflect.getMetadata('__responsePassthrough__', type, method)) return undefined;
  const parameters: Record<string, { index: number }> = Reflect.getMetadata('__routeArguments__', type, method) ?? {};
  return Object.entries(parameters).find(([key]) => key.startsWith('1:'))?.[1].index;
}
