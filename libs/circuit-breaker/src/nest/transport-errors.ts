// The form that each transport's clients expect an error in.
import { HttpException, type ArgumentsHost } from '@nestjs/common';
import type * as NestMicroservices from '@nestjs/microservices';
import type { ServerResponse } from 'node:http';
import type { CircuitBreakerError, CircuitBreakerErrorCode, ErrorBody } from '../errors/errors.js';

/** An optional package, which is loaded only for an app that has its handlers. */
export type Microservices = typeof NestMicroservices;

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

/** Other packages run their own handlers in a context that calls itself HTTP, and has no response. */
export function hasResponse(host: ArgumentsHost): boolean {
  return host.getType() === 'http' && rawResponse(host)?.headersSent !== undefined;
}

/** The header is in whole seconds, rounded up, because a client that came back early would be refused again. */
export function setRetryAfter(error: CircuitBreakerError, host: ArgumentsHost): void {
  const { retryAfterMs } = bodyOf(error);
  const response = rawResponse(host);
  if (retryAfterMs !== undefined && !response.headersSent)
    response.setHeader('Retry-After', String(Math.max(1, Math.ceil(retryAfterMs / 1000))));
}

/** It is no `HttpException`, because the Apollo driver would replace its code with `INTERNAL_SERVER_ERROR`. */
export function toGraphqlError(original: CircuitBreakerError): Error {
  const { message, error, ...extensions } = bodyOf(original);
  return standingFor(original, Object.assign(new ExpectedError(message), { extensions }));
}

export function emitToSocket(error: CircuitBreakerError, host: ArgumentsHost): void {
  const client = host.switchToWs().getClient();
  const data = { status: 'error', ...bodyOf(error) };
  // A plain WebSocket has a `readyState`, and a socket of Socket.IO has none.
  if (typeof client.readyState === 'number') client.send(JSON.stringify({ event: 'exception', data }));
  else client.emit('exception', data);
}

export function toRpcException(
  error: CircuitBreakerError,
  host: ArgumentsHost,
  { RpcException }: Microservices,
): Error {
  return standingFor(error, new RpcException(rpcPayload(error, host)));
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
export function standingFor(error: CircuitBreakerError, translation: Error): Error {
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
