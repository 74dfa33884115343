import { Observable } from 'rxjs';
import type { CallConfig } from '../breaker/call-config.js';
import { Invocation, type Attempt, type Call, type Run } from '../pipeline/call.js';
import type { InvocationOptions } from '../pipeline/invocation.js';
import { Scope } from '../pipeline/scope.js';
import { observe, toObservable } from './observable.js';
import type { StreamAttempt } from './stream-attempt.js';

/** One request to a handler, as an interceptor sees it. */
export interface HandlerRequest extends Pick<InvocationOptions, 'callerDeadlineMs' | 'responseEnd'> {
  readonly config: CallConfig;
  readonly key: string | undefined;
  /** The transport's arguments, such as the request and the response. */
  readonly args: readonly unknown[];
  /** Whether the handler runs on after it is unsubscribed. */
  readonly isAsync: boolean;
  handle(): Observable<unknown>;
  /** Calls `then` when the response begins, which a handler can cause before it has given any value. */
  onResponseStart?(then: () => void): void;
}

export function observeHandler(request: HandlerRequest): Observable<unknown> {
  const { config, args, key, callerDeadlineMs, responseEnd } = request;
  const options: InvocationOptions = { isHandler: true, callerDeadlineMs, responseEnd };
  const work = (run: Run): Observable<unknown> => handle(request, run);
  const invocation = new Invocation(config, work, undefined, args, key, undefined, undefined, options);
  return observe(invocation, undefined, (result, attempt) => {
    const { run } = attempt!;
    // No error can take the place of a response that has begun, so the time limits end there.
    if (hasTimeLimit(run.call)) request.onResponseStart?.(() => attempt!.noteBegun());
    return request.isAsync && run.scope ? runningOn(toObservable(result), attempt!) : toObservable(result);
  });
}

function hasTimeLimit({ settings, deadline }: Call): boolean {
  return Math.min(settings.timeoutMs, deadline?.dueAt ?? Infinity) < Infinity;
}

/** A handler may return and go on writing its response. The calls that it makes until that ends are still the request's. */
function handle(request: HandlerRequest, run: Run): Observable<unknown> {
  const { responseEnd } = request;
  if (responseEnd === undefined) return request.handle();
  const scope = new Scope(run as Attempt, run.scope);
  responseEnd.then(() => scope.close());
  // Nest runs the handler in the async context in which `handle()` was called.
  return scope.run(() => request.handle(), run);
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
