// The stubs of grpc-js answer through a callback, and return a handle on the call.
import { EventEmitter } from 'node:events';
import { disguise, type AnyFunction, type Signature } from './protected-function.js';

/** What grpc-js puts on each method of a stub. */
export interface GrpcMethod {
  readonly path: string;
  readonly requestStream: boolean;
  readonly responseStream: boolean;
}

interface GrpcCall extends EventEmitter {
  cancel(): void;
  getPeer(): string;
  getAuthContext(): unknown;
}

/** Where the pipeline hands an attempt its signal: after the request, the metadata, the options and the handle. */
const SIGNAL_INDEX = 4;
const CANCELLED = 1;

export function isGrpcMethod(method: object): method is GrpcMethod {
  return 'path' in method && 'requestStream' in method && 'responseStream' in method;
}

/** What the caller holds in place of a `ClientUnaryCall`. It stands for the latest attempt. */
class UnaryCall extends EventEmitter implements GrpcCall {
  readonly controller = new AbortController();
  latest: GrpcCall | undefined = undefined;

  cancel(): void {
    const details = 'Cancelled on client';
    this.controller.abort(Object.assign(new Error(`${CANCELLED} CANCELLED: ${details}`), { code: CANCELLED, details }));
  }

  getPeer(): string {
    return this.latest?.getPeer() ?? 'unknown';
  }

  getAuthContext(): unknown {
    return this.latest?.getAuthContext() ?? null;
  }
}

/** A unary method under the breaker. Refusals and timeouts go to its callback, like the server's errors. */
export function protectUnary(method: AnyFunction, protect: (signature: Signature) => AnyFunction): AnyFunction {
  function attempt(
    request: unknown,
    metadata: unknown,
    options: unknown,
    handle: UnaryCall,
    signal: AbortSignal,
  ): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const given = [metadata, options].filter((argument) => argument !== undefined);
      const answer = (error: unknown, response: unknown): void => (error ? reject(error) : resolve(response));
      const call = (handle.latest = method(request, ...given, answer) as GrpcCall);
      for (const event of ['metadata', 'status']) {
        call.on(event, (detail) => handle.latest === call && handle.emit(event, detail));
      }
      signal.addEventListener('abort', () => call.cancel());
    });
  }
  const send = protect({ fn: attempt as AnyFunction, kind: 'promise', signalIndex: SIGNAL_INDEX });

  return disguise((...args: unknown[]) => {
    const callback = args.at(-1);
    // The stub's own error says what is wrong, and sends nothing.
    if (typeof callback !== 'function') return method(...args);
    const [request, metadata, options] = args.slice(0, -1);
    const handle = new UnaryCall();
    (send(request, metadata, options, handle, handle.controller.signal) as Promise<unknown>).then(
      (response) => callback(null, response),
      (error: unknown) => callback(error),
    );
    return handle;
  }, method);
}
