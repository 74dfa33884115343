// The form that each transport's clients expect an error in. An optional package is loaded when its transport needs it.
import { HttpException, type ArgumentsHost } from '@nestjs/common';
import type { ServerResponse } from 'node:http';
import type { CircuitBreakerError, CircuitBreakerErrorCode, ErrorBody } from '../errors/errors.js';

/** DEADLINE_EXCEEDED and RESOURCE_EXHAUSTED. Any other error is UNAVAILABLE, which tells a client to try elsewhere. */
const GRPC_CODES: { [Code in CircuitBreakerErrorCode]?: number } = {
  CALL_TIMEOUT: 4,
  BULKHEAD_FULL: 8,
  RATE_LIMITED: 8,
};
const GRPC_UNAVAILABLE = 14;

/** From Nest 11 this is the class of expected errors, which Nest does not log. Before, it is `Error`. */
const ExpectedError = Object.getPrototypeOf(HttpException) as ErrorConstructor;

export function bodyOf(error: CircuitBreakerError): ErrorBody {
  return error.getResponse() as ErrorBody;
}

/** Node's own response, which Fastify wraps everywhere but in middleware. */
export function rawResponse(host: ArgumentsHost): ServerResponse {
  const response = host.switchToHttp().getResponse();
  return response?.raw ?? response;
}

/** The header is in whole seconds, rounded up, because a client that came back early would be refused again. */
export function setRetryAfter(error: CircuitBreakerError, host: ArgumentsHost): void {
  const { retryAfterMs } = bodyOf(error);
  const response = rawResponse(host);
  // Other packages run their own handlers in a context that calls itself HTTP, and has no response.
  if (retryAfterMs !== undefined && response?.headersSent === false)
    response.setHeader('Retry-After', String(Math.max(1, Math.ceil(retryAfterMs / 1000))));
}

/** It is no `HttpException`, because the Apollo driver would replace its code with `INTERNAL_SERVER_ERROR`. */
export function toGraphqlError(original: CircuitBreakerError): Error {
  const { message, error, ...extensions } = bodyOf(original);
  return standingFor(original, Object.assign(new ExpectedError(message), { extensions }));
}

export async function toWsException(error: CircuitBreakerError): Promise<Error> {
  const { WsException } = await import('@nestjs/websockets');
  return standingFor(error, new WsException({ status: 'error', ...bodyOf(error) }));
}

export async function toRpcException(
  error: CircuitBreakerError,
  host: ArgumentsHost,
  redeliver: boolean,
): Promise<Error> {
  const { RpcException, KafkaContext, KafkaRetriableException } = await import('@nestjs/microservices');
  const isRetriable = redeliver && host.getArgByIndex(1) instanceof KafkaContext;
  return standingFor(error, new (isRetriable ? KafkaRetriableException : RpcException)(rpcPayload(error, host)));
}

/** The body itself, except over gRPC, whose own code is a number: there ours leads the message. */
export function rpcPayload(error: CircuitBreakerError, host: ArgumentsHost): object {
  const received = host.getArgByIndex<{ getMap?: unknown } | undefined>(1);
  if (typeof received?.getMap !== 'function') return bodyOf(error);
  const { code, message, retryAfterMs } = bodyOf(error);
  const metadata = new (received.constructor as new () => { set(key: string, value: string): void })();
  if (retryAfterMs !== undefined) metadata.set('grpc-retry-pushback-ms', String(retryAfterMs));
  return { code: GRPC_CODES[code] ?? GRPC_UNAVAILABLE, message: `${code}: ${message}`, metadata };
}

/**
 * Gives the translation our error's brands and fields, so that a filter with `@Catch(CircuitOpenError)` matches it and
 * can read it. None is enumerable, so none reaches a client.
 */
function standingFor(error: CircuitBreakerError, translation: Error): Error {
  const plain = new HttpException('', 0);
  const members: Record<PropertyKey, unknown> = {
    ...Object.fromEntries(Object.entries(error).filter(([key]) => !(key in plain))),
    cause: error,
    getStatus: () => error.getStatus(),
    getResponse: () => error.getResponse(),
  };
  for (let level: object | null = error; level !== null; level = Object.getPrototypeOf(level))
    for (const brand of Object.getOwnPropertySymbols(level)) members[brand] = Reflect.get(error, brand);
  for (const key of Reflect.ownKeys(members))
    Object.defineProperty(translation, key, { value: members[key], writable: true, configurable: true });
  return translation;
}
