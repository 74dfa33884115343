// What Nest's own decorators say about a method. Optional packages are read through their metadata keys.
import { RequestMethod } from '@nestjs/common';

const CHANGING_METHODS = new Set<unknown>([RequestMethod.POST, RequestMethod.PATCH, RequestMethod.ALL]);
const HEALTH_CHECK_CACHE_CONTROL = 'no-cache, no-store, must-revalidate';

export function isMicroserviceHandler(handler: object): boolean {
  return Reflect.hasMetadata('microservices:pattern', handler);
}

export function isGateway(type: object): boolean {
  return Reflect.hasMetadata('websockets:is_gateway', type);
}

/** Whether the method handles requests that may be unsafe to repeat. */
export function mayChangeThings(handler: object): boolean {
  return (
    CHANGING_METHODS.has(Reflect.getMetadata('method', handler)) ||
    Reflect.getMetadata('graphql:resolver_type', handler) === 'Mutation' ||
    isMicroserviceHandler(handler) ||
    Reflect.hasMetadata('websockets:message_mapping', handler)
  );
}

/** `@HealthCheck()` leaves no mark of its own, only a header and Swagger's description. */
export function isHealthCheck(handler: object): boolean {
  if (mayChangeThings(handler)) return false;
  const headers: { name: string; value: unknown }[] = Reflect.getMetadata('__headers__', handler) ?? [];
  return (
    headers.some(({ name, value }) => name === 'Cache-Control' && value === HEALTH_CHECK_CACHE_CONTROL) ||
    Reflect.getMetadata('swagger/apiResponse', handler)?.[200]?.description === 'The Health Check is successful'
  );
}
