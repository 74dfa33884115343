import { Observable } from 'rxjs';
import type { CallConfig } from '../breaker/call-config.js';
import type { Attempt } from '../pipeline/attempt.js';
import { Invocation, type Invoke } from '../pipeline/invocation.js';
import { observeRequest } from './observable.js';

/** One request to a handler, as an interceptor sees it. */
export interface HandlerRequest {
  readonly config: CallConfig;
  readonly key: string | undefined;
  /** The transport's arguments, such as the request and the response. */
  readonly args: readonly unknown[];
  /** Whether the handler runs on after it is unsubscribed. */
  readonly isAsync: boolean;
  handle(): Observable<unknown>;
}

export function observeHandler(next: HandlerRequest): Observable<unknown> {
  const invoke: Invoke = (_request, attempt) =>
    next.isAsync && attempt.limits?.slot ? holdingSlot(next, attempt) : next.handle();
  return observeRequest(new Invocation(next.config, invoke, next.key, undefined, undefined, undefined, next.args));
}

/** Unsubscribing does not stop an async handler, so it keeps its bulkhead slot until it really answers. */
function holdingSlot(next: HandlerRequest, attempt: Attempt): Observable<unknown> {
  return new Observable((subscriber) => {
    let settled: (() => void) | undefined = attempt.limits!.linger();
    const answered = (): void => {
      const first = settled;
      settled = undefined;
      first?.();
      if (subscriber.closed) queueMicrotask(() => subscription.unsubscribe());
    };
    const subscription = next.handle().subscribe({
      next: (value) => (answered(), subscriber.next(value)),
      error: (error) => (answered(), subscriber.error(error)),
      complete: () => (answered(), subscriber.complete()),
    });
    return () => (settled === undefined ? subscription.unsubscribe() : undefined);
  });
}
