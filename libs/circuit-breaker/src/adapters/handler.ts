import { Observable } from 'rxjs';
import type { CallConfig } from '../breaker/call-config.js';
import { Invocation } from '../pipeline/execution.js';
import { observe, toObservable } from './observable.js';
import type { StreamAttempt } from './stream-attempt.js';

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

export function observeHandler(request: HandlerRequest): Observable<unknown> {
  const invocation = new Invocation(request.config, () => request.handle(), undefined, request.args, request.key);
  return observe(invocation, undefined, (result, attempt) =>
    request.isAsync && attempt!.execution.scope ? runningOn(toObservable(result), attempt!) : toObservable(result),
  );
}

/** Unsubscribing does not stop an async handler, so it keeps its bulkhead slot and its scope until it really answers. */
function runningOn(answer: Observable<unknown>, attempt: StreamAttempt): Observable<unknown> {
  return new Observable((subscriber) => {
    let settled: (() => void) | undefined = attempt.keepRunning();
    const answered = (): void => {
      const first = settled;
      settled = undefined;
      first?.();
      if (subscriber.closed) queueMicrotask(() => subscription.unsubscribe());
    };
    const subscription = answer.subscribe({
      next: (value) => (answered(), subscriber.next(value)),
      error: (error) => (answered(), subscriber.error(error)),
      complete: () => (answered(), subscriber.complete()),
    });
    return () => (settled === undefined ? subscription.unsubscribe() : undefined);
  });
}
