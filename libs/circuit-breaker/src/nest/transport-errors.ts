// Puts the library's errors into the form that each transport's clients expect.
import { HttpException, type ExecutionContext } from '@nestjs/common';
import type { CircuitBreakerError, ErrorBody } from '../errors/errors.js';

/** UNAVAILABLE, DEADLINE_EXCEEDED and RESOURCE_EXHAUSTED. */
const GRPC_CODES = { CIRCUIT_OPEN: 14, CALL_TIMEOUT: 4, BULKHEAD_FULL: 8, RATE_LIMITED: 8 };

/** From Nest 11 this is the class of expected errors, which Nest does not log. Before, it is `Error`. */
const ExpectedError = Object.getPrototypeOf(HttpException) as ErrorConstructor;

/** For any transport but HTTP. The original stays reachable as `cause`, for the app's exception filters. */
export async function toTransportError(cause: CircuitBreakerError, context: ExecutionContext): Promise<unknown> {
  const body = cause.getResponse() as ErrorBody;
  const error = await translate(body, context);
  return error === undefined ? cause : Object.defineProperty(error, 'cause', { value: cause });
}

async function translate(body: ErrorBody, context: ExecutionContext): Promise<Error | undefined> {
  // Each package is an optional peer, and is installed wherever its kind of context occurs.
  switch (context.getType<string>()) {
    case 'rpc':
      return new (await import('@nestjs/microservices')).RpcException(grpcStatus(body, context) ?? body);
    case 'ws':
      return new (await import('@nestjs/websockets')).WsException({ status: 'error', ...body });
    case 'graphql': {
      const { message, error, ...extensions } = body;
      return Object.assign(new ExpectedError(message), { extensions });
    }
    default:
      return undefined;
  }
}

/** gRPC's own code is a number, so ours leads the message. */
function grpcStatus({ code, message, retryAfterMs }: ErrorBody, context: ExecutionContext): object | undefined {
  const received = context.getArgByIndex<{ getMap?: unknown } | undefined>(1);
  if (typeof received?.getMap !== 'function') return undefined;
  const metadata = new (received.constructor as new () => { set(key: string, value: string): void })();
  if (retryAfterMs !== undefined) metadata.set('grpc-retry-pushback-ms', String(retryAfterMs));
  return { code: GRPC_CODES[code], message: `${code}: ${message}`, metadata };
}
