import { Catch, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import { throwError } from 'rxjs';
import { CircuitBreakerError } from '../errors/errors.js';
import { toRedelivery } from './redelivery.js';
import { bodyOf, emitToSocket, hasResponse, rawResponse, rpcPayload } from './transport-errors.js';
import { setRetryAfter, toGraphqlError } from './transport-errors.js';

/**
 * Answers the library's errors in their transport's form, where the app's own filters would catch them or `mapErrors`
 * is off. Bind it like any filter, as a class or as an instance.
 */
@Catch(CircuitBreakerError)
export class CircuitBreakerExceptionFilter implements ExceptionFilter {
  catch(error: CircuitBreakerError, host: ArgumentsHost): unknown {
    const transport = host.getType<string>();
    if (transport === 'ws') return emitToSocket(error, host);
    if (transport === 'graphql') throw toGraphqlError(error);
    if (transport === 'rpc') {
      // An error that the module has translated knows its payload, which may ask Kafka for redelivery.
      const translated = (error as { getError?(): unknown }).getError?.();
      return throwError(() => translated ?? toRedelivery(error, host) ?? rpcPayload(error, host));
    }
    if (!hasResponse(host)) throw error;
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
