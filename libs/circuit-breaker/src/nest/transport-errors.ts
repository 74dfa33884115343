// The form that each transport's clients expect an error in.
import { HttpException, type ArgumentsHost } from '@nestjs/common';
import type { ErrorBody } from '../errors/errors.js';

/** UNAVAILABLE, DEADLINE_EXCEEDED and RESOURCE_EXHAUSTED. */
const GRPC_CODES = { CIRCUIT_OPEN: 14, CALL_TIMEOUT: 4, BULKHEAD_FULL: 8, RATE_LIMITED: 8 };

/** From Nest 11 this is the class of expected errors, which Nest does not log. Before, it is `Error`. */
const ExpectedError = Object.getPrototypeOf(HttpException) as ErrorConstructor;

/** Whole seconds, rounded up: a client that came back early would be refused again. */
export function retryAfterHeader({ retryAfterMs }: ErrorBody): string | undefined {
  return retryAfterMs === undefined ? undefined : String(Math.max(1, Math.ceil(retryAfterMs / 1000)));
}

/** No `HttpException`, because the Apollo driver would replace its code with `INTERNAL_SERVER_ERROR`. */
export function graphqlError({ message, error, ...extensions }: ErrorBody): Error {
  return Object.assign(new ExpectedError(message), { extensions });
}

/** The body itself, except over gRPC, whose own code is a number: there ours leads the message. */
export function rpcPayload(body: ErrorBody, host: ArgumentsHost): object {
  const received = host.getArgByIndex<{ getMap?: unknown } | undefined>(1);
  if (typeof received?.getMap !== 'function') return body;
  const { code, message, retryAfterMs } = body;
  const metadata = new (received.constructor as new () => { set(key: string, value: string): void })();
  if (retryAfterMs !== undefined) metadata.set('grpc-retry-pushback-ms', String(retryAfterMs));
  return { code: GRPC_CODES[code], message: `${code}: ${message}`, metadata };
}
