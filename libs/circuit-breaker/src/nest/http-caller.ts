// What the interceptor learns from an HTTP client: how long it will wait, and whether it is still there.
import { HttpException, StreamableFile, type ExecutionContext } from '@nestjs/common';
import { tap, type Observable } from 'rxjs';
import { Future } from '../pipeline/future.js';
import { rawResponse } from './transport-errors.js';

/** Nine digits are 11 days, which a timer can hold. */
const MILLISECONDS = /^\d{1,9}(\.\d+)?$/;

/** nginx's status for this case. No client sees it. */
const CLIENT_CLOSED_REQUEST = 499;

/** It is an `HttpException` so that Nest does not log it, and has the name by which other code knows a cancellation. */
class ClientLeftError extends HttpException {
  override name = 'AbortError';

  constructor() {
    super('The client closed the connection before the response had ended.', CLIENT_CLOSED_REQUEST);
  }
}

/** The milliseconds in the header, whose name is in lower case. `undefined` if it is missing or malformed. */
export function readDeadlineMs(context: ExecutionContext, header: string): number | undefined {
  const value: unknown = context.getType() === 'http' && context.switchToHttp().getRequest()?.headers?.[header];
  return typeof value === 'string' && MILLISECONDS.test(value) ? Math.ceil(Number(value)) : undefined;
}

/** Resolves when the response is over, with an error if the client left first. `undefined` if there is no response. */
export function watchResponse(context: ExecutionContext): Future<Error | undefined> | undefined {
  const response = context.getType() === 'http' ? rawResponse(context) : undefined;
  // Other packages run their own handlers in a context that calls itself HTTP, and has no response.
  if (typeof response?.writableEnded !== 'boolean') return undefined;
  const end = new Future<Error | undefined>();
  const onClose = (): void => end.resolve(response.writableEnded ? undefined : new ClientLeftError());
  // The client may have left while a guard ran. The request's own `close` would not do: it comes when its body is read.
  if (response.writableEnded || response.req.socket.destroyed) onClose();
  else response.once('close', onClose);
  return end;
}

/** A file's source may make its first call only when Nest reads it, outside the request, so the file itself is closed. */
export function closingFiles(answer: Observable<unknown>, responseEnd: Future<Error | undefined>): Observable<unknown> {
  return answer.pipe(
    tap((value) => {
      if (value instanceof StreamableFile) responseEnd.then((error) => error && value.getStream().destroy());
    }),
  );
}
