// What the interceptor learns from an HTTP client: how long it will wait, and whether it is still there.
import { HttpException, StreamableFile, type ExecutionContext } from '@nestjs/common';
import type { ServerResponse } from 'node:http';
import { catchError, tap, throwError } from 'rxjs';
import { CircuitBreakerError } from '../errors/errors.js';
import { Future } from '../pipeline/future.js';
import { afterCallOf, CallerLeftError, type Caller, type CallerOptions } from './caller.js';
import { bodyOf, rawResponse } from './transport-errors.js';

/** Nine digits are 11 days, which a timer can hold. */
const MILLISECONDS = /^\d{1,9}(\.\d+)?$/;

/** nginx's status for this case. No client sees it. */
const CLIENT_CLOSED_REQUEST = 499;

/** What the request of a client that has left ends with. It is an `HttpException` so that Nest does not log it. */
class ClientClosedException extends HttpException {
  override name = 'AbortError';

  constructor() {
    super('The client closed the connection before the response had ended.', CLIENT_CLOSED_REQUEST);
  }
}

export function httpCaller(context: ExecutionContext, options: CallerOptions): Caller | undefined {
  const response = context.getType() === 'http' ? rawResponse(context) : undefined;
  // Other packages run their own handlers in a context that calls itself HTTP, and has no response.
  if (typeof response?.writableEnded !== 'boolean') return undefined;
  const responseEnd = options.abortOnDisconnect ? watchResponse(response) : undefined;
  // A file's source may make its first call only when Nest reads it, outside the request, so the file itself is closed.
  const closeOnLeaving = (value: unknown): void => {
    if (value instanceof StreamableFile) responseEnd?.then((error) => error && value.getStream().destroy());
  };
  const translate = (error: unknown): unknown => {
    if (error instanceof CallerLeftError && response.req.socket.destroyed) return new ClientClosedException();
    return response.headersSent && isEventStream(context) ? withPublicMessage(error) : error;
  };
  return {
    callerDeadlineMs: readDeadlineMs(context, options.deadlineHeader),
    responseEnd,
    onResponseStart: (then) => (response.headersSent ? then() : afterCallOf(response, 'writeHead', then)),
    watchHandler: responseEnd && tap(closeOnLeaving),
    deliver: catchError((error: unknown) => throwError(() => translate(error))),
  };
}

/** The milliseconds in the header. `undefined` if it is missing or malformed. */
function readDeadlineMs(context: ExecutionContext, header: string | undefined): number | undefined {
  const value: unknown = header && context.switchToHttp().getRequest()?.headers?.[header];
  return typeof value === 'string' && MILLISECONDS.test(value) ? Math.ceil(Number(value)) : undefined;
}

/** Resolves when the response is over, with an error if the client left first. */
function watchResponse(response: ServerResponse): Future<Error | undefined> {
  const end = new Future<Error | undefined>();
  const onClose = (): void => end.resolve(response.writableEnded ? undefined : new CallerLeftError());
  // The client may have left while a guard ran. The request's own `close` would not do: it comes when its body is read.
  if (response.writableEnded || response.req.socket.destroyed) onClose();
  else response.once('close', onClose);
  return end;
}

function isEventStream(context: ExecutionContext): boolean {
  return Reflect.hasMetadata('__sse__', context.getHandler());
}

/** Once an event stream has begun, Nest asks no filter and sends the error's `message`, in which ours name the breaker. */
function withPublicMessage(error: unknown): unknown {
  const isOurs = error instanceof CircuitBreakerError;
  return isOurs ? Object.create(error, { message: { value: bodyOf(error).message } }) : error;
}
