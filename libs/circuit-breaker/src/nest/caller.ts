// What the interceptor knows of the client at the other end of a request, on any transport.
import type { Observable } from 'rxjs';
import type { HandlerRequest } from '../adapters/handler.js';

/** The interceptor's options that concern the client. */
export interface CallerOptions {
  readonly abortOnDisconnect: boolean | undefined;
  /** In lower case. */
  readonly deadlineHeader: string | undefined;
}

export interface Caller extends Pick<HandlerRequest, 'callerDeadlineMs' | 'responseEnd' | 'onResponseStart'> {
  /** Sees what the handler gives, also after the request has been given up. */
  watchHandler?(result: Observable<unknown>): Observable<unknown>;
  /** Follows the answer on its way to the client, and gives its errors the form that this client should get. */
  deliver(answer: Observable<unknown>): Observable<unknown>;
}

/** The client of a transport that tells nothing of it. */
export const UNKNOWN_CALLER: Caller = { deliver: (answer) => answer };

/**
 * What the calls of a request end with when its client leaves. It has the name by which other code knows a
 * cancellation, and no status: a request that shares one of those calls gets it too, and that client is still there.
 */
export class CallerLeftError extends Error {
  override readonly name = 'AbortError';

  constructor() {
    super(
      'The call was cancelled, because the client of the request that made it has left. ' +
        'If other requests share the call, give it detached: true.',
    );
  }
}

/** Node has no event for the start of a response, so this wraps one method of that one object, as middleware does. */
export function afterCallOf<Name extends string>(
  response: Record<Name, (...args: never[]) => unknown>,
  name: Name,
  then: () => void,
): void {
  const original = response[name];
  response[name] = (...args) => {
    const result = original.apply(response, args);
    then();
    return result;
  };
}
