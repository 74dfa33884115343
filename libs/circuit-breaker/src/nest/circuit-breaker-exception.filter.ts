import { Catch, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import { throwError } from 'rxjs';
import { CircuitBreakerError } from '../errors/errors.js';
import { bodyOf, rawResponse, rpcPayload, setRetryAfter, toGraphqlError } from './transport-errors.js';

/**
 * Answers the library's errors in their transport's form, also those from guards and middleware, which no interceptor
 * sees. Bind it like any filter, as a class or as an instance. It then answers in place of the app's own filters.
 */
@Catch(CircuitBreakerError)
export class CircuitBreakerExceptionFilter implements ExceptionFilter {
  catch(error: CircuitBreakerError, host: ArgumentsHost): unknown {
    const transport = host.getType<string>();
    if (transport === 'ws') return emitToSocket(error, host);
    if (transport === 'graphql') throw toGraphqlError(error);
    if (transport === 'rpc') {
      // An error that the interceptor has translated knows its payload, which may ask Kafka for redelivery.
      return throwError(() => (error as { getError?(): unknown }).getError?.() ?? rpcPayload(error, host));
    }
    if (transport !== 'http' || rawResponse(host)?.headersSent === undefined) throw error;
    return reply(error, host);
  }
}

function reply(error: CircuitBreakerError, host: ArgumentsHost): void {
  const raw = rawResponse(host);
  // A client must not take half an answer for a whole one.
  if (raw.headersSent) return void (raw.writableEnded || raw.destroy());
  setRetryAfter(error, host);
  const [status, json] = [error.getStatus(), JSON.stringify(bodyOf(error))];
  const type = 'application/json; charset=utf-8';
  const response = host.switchToHttp().getResponse();
  // Fastify hands its middleware Node's own response.
  if (response.send === undefined) raw.writeHead(status, { 'Content-Type': type }).end(json);
  else response.status(status).type(type).send(json);
}

function emitToSocket(error: CircuitBreakerError, host: ArgumentsHost): void {
  const client = host.switchToWs().getClient();
  const data = { status: 'error', ...bodyOf(error) };
  // A plain WebSocket has a `readyState`, and a socket of Socket.IO has none.
  if (typeof client.readyState === 'number') client.send(JSON.stringify({ event: 'exception', data }));
  else client.emit('exception', data);
}
