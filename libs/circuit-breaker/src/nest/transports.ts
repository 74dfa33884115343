// Nest has no public place that sees every error before the app's filters do: an interceptor misses those of guards and
// middleware, and one more filter would displace the app's. So each transport's exception handler gets a step in
// front, once for the process. It touches only this library's errors, and adds no work to a request that succeeds.
import type { ArgumentsHost, HttpServer, Type } from '@nestjs/common';
import { MetadataScanner, type ModulesContainer } from '@nestjs/core';
import { ExceptionsHandler } from '@nestjs/core/exceptions/exceptions-handler.js';
import { ExternalExceptionsHandler } from '@nestjs/core/exceptions/external-exceptions-handler.js';
import type { ServerResponse } from 'node:http';
import { processWide } from '../errors/brand.js';
import { CircuitBreakerError, type ErrorBody } from '../errors/errors.js';
import { classOf, wrappersOf } from './discovery.js';
import { isGateway, isMicroserviceHandler } from './handlers.js';
import { graphqlError, retryAfterHeader, rpcPayload } from './transport-errors.js';

/** What Nest's exception handlers hold, in versions 10 to 12. */
interface Handler {
  readonly filters: readonly { readonly exceptionMetatypes: readonly Type[] }[];
  readonly applicationRef?: HttpServer;
}

/** Returns what the app's filters, or else Nest's own, are to get. */
type Step = (error: CircuitBreakerError, host: ArgumentsHost, handler: Handler) => unknown;

const prepared = processWide('prepared-handlers', () => new WeakSet<object>());

/** Makes our errors reach clients in their transport's form. An optional package is loaded only if the app uses it. */
export async function prepareTransports(modules: ModulesContainer): Promise<void> {
  precede(ExceptionsHandler.prototype, 'next', setRetryAfter);
  precede(
    ExternalExceptionsHandler.prototype,
    'next',
    translating((body, host) => (host.getType<string>() === 'graphql' ? graphqlError(body) : undefined)),
  );

  if (hasMicroserviceHandlers(modules)) {
    const { RpcException } = await import('@nestjs/microservices');
    const { RpcExceptionsHandler } = await import('@nestjs/microservices/exceptions/rpc-exceptions-handler.js');
    const step = translating((body, host) => new RpcException(rpcPayload(body, host)));
    precede(RpcExceptionsHandler.prototype, 'handle', step);
  }
  if (wrappersOf(modules).some((wrapper) => isGateway(classOf(wrapper) ?? Object))) {
    const { WsException } = await import('@nestjs/websockets');
    const { WsExceptionsHandler } = await import('@nestjs/websockets/exceptions/ws-exceptions-handler.js');
    const step = translating((body) => new WsException({ status: 'error', ...body }));
    precede(WsExceptionsHandler.prototype, 'handle', step);
  }
}

function hasMicroserviceHandlers(modules: ModulesContainer): boolean {
  const scanner = new MetadataScanner();
  return [...modules.values()]
    .flatMap((module) => [...module.controllers.values()])
    .flatMap((controller) => classOf(controller)?.prototype ?? [])
    .some((prototype) =>
      scanner.getAllMethodNames(prototype).some((name) => isMicroserviceHandler(Reflect.get(prototype, name))),
    );
}

function precede<Prototype extends object>(prototype: Prototype, method: keyof Prototype, step: Step): void {
  if (prepared.has(prototype)) return;
  prepared.add(prototype);
  const handle = prototype[method] as (this: Handler, ...args: unknown[]) => unknown;
  Reflect.set(prototype, method, function (this: Handler, error: unknown, host: ArgumentsHost, ...rest: unknown[]) {
    return handle.call(this, error instanceof CircuitBreakerError ? step(error, host, this) : error, host, ...rest);
  });
}

function setRetryAfter(error: CircuitBreakerError, host: ArgumentsHost, { applicationRef }: Handler): unknown {
  const header = retryAfterHeader(error.getResponse() as ErrorBody);
  const response: Partial<ServerResponse> = host.switchToHttp().getResponse();
  if (header === undefined) return error;
  // Fastify hands its middleware Node's own response, which its adapter cannot set a header on.
  if (response.setHeader !== undefined) {
    if (!response.headersSent) response.setHeader('Retry-After', header);
  } else if (applicationRef?.isHeadersSent(response) === false) {
    applicationRef.setHeader(response, 'Retry-After', header);
  }
  return error;
}

/** A filter that names one of our classes gets the error itself. For any other it is the translation's `cause`. */
function translating(translate: (body: ErrorBody, host: ArgumentsHost) => Error | undefined): Step {
  return (error, host, { filters }) => {
    const isAskedFor = filters
      .flatMap(({ exceptionMetatypes }) => exceptionMetatypes)
      .some((type) => type.prototype instanceof CircuitBreakerError && error instanceof type);
    const translated = isAskedFor ? undefined : translate(error.getResponse() as ErrorBody, host);
    return translated === undefined ? error : Object.defineProperty(translated, 'cause', { value: error });
  };
}
