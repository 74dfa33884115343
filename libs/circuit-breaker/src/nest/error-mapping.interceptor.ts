// An interceptor gives our errors their transport's form. A filter could not, without displacing the app's own.
import { HttpException, UseInterceptors } from '@nestjs/common';
import type { ExecutionContext, NestInterceptor } from '@nestjs/common';
import { MetadataScanner, type ApplicationConfig } from '@nestjs/core';
import { catchError, type Observable } from 'rxjs';
import { processWide } from '../errors/brand.js';
import { CircuitBreakerError } from '../errors/errors.js';
import type { App } from './app.js';
import { classesOf } from './explorer.js';
import { isMessageHandler } from './handlers.js';
import { setRetryAfter, toGraphqlError, toRpcException, toWsException } from './transport-errors.js';

/** For each class with message handlers, the `mapErrors` of the latest app that has it. */
const mappedClasses = processWide('mapped-classes', () => new WeakMap<object, boolean>());
/** The controllers that have asked Kafka to deliver a message again. */
const redelivering = processWide('redelivering-classes', () => new WeakSet<object>());

const globalInterceptor: NestInterceptor = { intercept: (context, next) => mapErrors(next.handle(), context) };
const classInterceptor: NestInterceptor = { intercept: (context, next) => mapMessageErrors(next.handle(), context) };

/** Runs before Nest adds the app's own global interceptors, so that ours is the outermost. */
export function addErrorMapping(app: App, config: ApplicationConfig): void {
  // Unlike `APP_INTERCEPTOR`, this can follow an option that comes from `forRootAsync()`.
  if (app.mapErrors && !config.getGlobalInterceptors().includes(globalInterceptor))
    config.useGlobalInterceptors(globalInterceptor);

  // Global interceptors reach neither the microservices of a hybrid app nor, in every version of Nest, gateways.
  const scanner = new MetadataScanner();
  for (const type of classesOf(app.modules)) {
    if (!scanner.getAllMethodNames(type.prototype).some((name) => isMessageHandler(type.prototype[name]))) continue;
    if (app.mapErrors && !mappedClasses.has(type)) UseInterceptors(classInterceptor)(type);
    if (app.mapErrors || mappedClasses.has(type)) mappedClasses.set(type, app.mapErrors);
  }
}

/** Maps the errors of a class that the global interceptor may not reach. */
export function mapMessageErrors(answer: Observable<unknown>, context: ExecutionContext): Observable<unknown> {
  return mappedClasses.get(context.getClass()) ? mapErrors(answer, context) : answer;
}

function mapErrors(answer: Observable<unknown>, context: ExecutionContext): Observable<unknown> {
  return answer.pipe(catchError(async (error: unknown) => Promise.reject(await translate(error, context))));
}

function translate(error: unknown, context: ExecutionContext): unknown {
  const transport = context.getType<string>();
  if (transport === 'rpc' && asksForRedelivery(error)) redelivering.add(context.getClass());
  // An error that is translated already is no `HttpException`.
  if (!(error instanceof CircuitBreakerError && error instanceof HttpException)) return error;
  if (transport === 'rpc') return toRpcException(error, context, redelivering.has(context.getClass()));
  if (transport === 'ws') return toWsException(error);
  if (transport === 'graphql') return toGraphqlError(error);
  if (transport === 'http') setRetryAfter(error, context);
  return error;
}

/** `KafkaRetriableException` is the one exception that gives itself as its payload. */
function asksForRedelivery(error: unknown): boolean {
  const { getError } = Object(error) as { getError?: unknown };
  return typeof getError === 'function' && getError.call(error) === error;
}
