// What the interceptor learns from a gRPC client: its deadline, and whether it has cancelled.
import type { ExecutionContext } from '@nestjs/common';
import type { EventEmitter } from 'node:events';
import { Readable, Writable } from 'node:stream';
import { catchError, tap } from 'rxjs';
import { Future } from '../pipeline/future.js';
import { afterCallOf, CallerLeftError, type Caller, type CallerOptions } from './caller.js';

const CANCELLED = 1;

/** A call on a server of grpc-js. It may be a `Writable` even if it is answered through a callback. */
interface ServerCall extends EventEmitter {
  readonly writableEnded?: boolean;
  readonly cancelled: boolean;
  getDeadline(): Date | number;
}

export function grpcCaller(context: ExecutionContext, { abortOnDisconnect }: CallerOptions): Caller | undefined {
  if (context.getType() !== 'rpc') return undefined;
  // The call follows the request and its metadata. In `@GrpcStreamCall()` it comes first, before any callback.
  const [first, second, third] = context.getArgs<unknown[]>();
  const call = [third, first].find(isServerCall);
  if (call === undefined) return undefined;
  const onResponseStart = (then: () => void): void => {
    if (call instanceof Writable) afterCallOf(call, 'write', then);
  };
  if (!abortOnDisconnect) return { onResponseStart, deliver: (answer) => answer };

  let isStreamed = call === first && typeof second !== 'function';
  let isAnswered = false;
  onResponseStart(() => (isStreamed = true));
  const noteAnswer = (): void => void (isAnswered = true);
  const responseEnd = new Future<Error | undefined>();
  // grpc-js says `cancelled` at the end of every call, also of one that was answered.
  const onEnd = (): void => {
    const isOver = isStreamed ? call.writableEnded : isAnswered;
    responseEnd.resolve(isOver ? undefined : new CallerLeftError());
  };
  // Nest's own listener ends the stream and unsubscribes, after which a cancellation would look like an answer.
  if (call.cancelled) onEnd();
  else call.prependOnceListener('cancelled', onEnd);

  const leftMs = Number(call.getDeadline()) - Date.now();
  return {
    callerDeadlineMs: leftMs < Infinity ? Math.max(0, leftMs) : undefined,
    responseEnd,
    onResponseStart,
    deliver: (answer) =>
      answer.pipe(
        // Nest answers a unary call with the first value, and a stream of requests with the last.
        tap({ next: call instanceof Readable ? undefined : noteAnswer, error: noteAnswer, complete: noteAnswer }),
        catchError(async (error: unknown) => {
          throw error instanceof CallerLeftError && call.cancelled ? await cancelledException() : error;
        }),
      ),
  };
}

function isServerCall(value: unknown): value is ServerCall {
  const call = value as Partial<ServerCall> | null | undefined;
  return typeof call?.getDeadline === 'function' && typeof call.cancelled === 'boolean';
}

/** Nest would log any other kind of error. */
async function cancelledException(): Promise<Error> {
  const { RpcException } = await import('@nestjs/microservices');
  return new RpcException({ code: CANCELLED, message: 'The client cancelled the call.' });
}
