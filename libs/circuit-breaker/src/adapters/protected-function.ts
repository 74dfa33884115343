import { AsyncResource } from 'node:async_hooks';
import { connectable, isObservable, ReplaySubject, throwError } from 'rxjs';
import { isAbortSignal } from '../pipeline/abort-watch.js';
import type { FallbackPolicy } from '../fallback/fallback.js';
import { toKey } from '../config/key.js';
import { isGenerator, ProtectedGenerator } from './generator.js';
import { PromiseCall, type Divert } from './promise.js';
import { Invocation, type Invoke } from '../pipeline/invocation.js';
import type { CallConfig } from '../breaker/call-config.js';
import { observeRequest, type HeadStart } from './observable.js';
import { PromiseOrObservable } from './promise-or-observable.js';

/** What a function returns. A `hot` Observable has started without a subscriber, as `ClientProxy.emit` does. */
export type Kind = 'promise' | 'observable' | 'hot' | 'generator' | 'unknown';

export type AnyFunction = (this: unknown, ...args: unknown[]) => unknown;

/** A function and what is known of it. */
export interface Signature {
  readonly fn: AnyFunction;
  /** Updated when the function is seen to return something else. */
  kind: Kind;
  readonly signalIndex?: number;
  readonly targetIndex?: number;
}

export function declaredKind(fn: unknown): Kind {
  const tag = (fn as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
  return tag === 'AsyncFunction' ? 'promise' : tag === 'AsyncGeneratorFunction' ? 'generator' : 'unknown';
}

/** An error in the form that the function's caller expects. */
export function failAs(kind: Kind, error: unknown): unknown {
  if (kind === 'promise') return Promise.reject(error);
  if (kind === 'unknown') return new PromiseOrObservable(Promise.reject(error));
  const failing = throwError(() => error);
  return kind === 'generator' ? new ProtectedGenerator(() => failing) : failing;
}

/** Makes the wrapper pass for the function: BullMQ, for one, reads `length`. */
export function disguise<Wrapper extends object>(wrapper: Wrapper, fn: { name: string; length: number }): Wrapper {
  return Object.defineProperties(wrapper, { name: { value: fn.name }, length: { value: fn.length } });
}

/** A function behind a breaker. Decorators, `wrap` and `proxy` all call through one. */
export class ProtectedFunction {
  private readonly invoke: Invoke;

  constructor(
    private readonly config: CallConfig,
    readonly signature: Signature,
    private readonly keyOf: AnyFunction | undefined,
    private readonly fallback: FallbackPolicy | undefined,
  ) {
    const { fn, signalIndex, targetIndex } = signature;
    this.invoke =
      signalIndex === undefined && targetIndex === undefined
        ? ({ self, args }) => Reflect.apply(fn, self, args)
        : ({ self, args }, attempt) => {
            const filled = [...args];
            if (signalIndex !== undefined) filled[signalIndex] = attempt.signal;
            if (targetIndex !== undefined) filled[targetIndex] = attempt.target ?? args[targetIndex];
            return fn.apply(self, filled);
          };
  }

  call(self: unknown, args: unknown[]): unknown {
    const { config, signature, fallback, invoke } = this;
    const { kind, signalIndex } = signature;
    let key: string | undefined;
    try {
      if (this.keyOf !== undefined) key = toKey(this.keyOf.apply(self, args), config.core.label);
    } catch (error) {
      return failAs(kind, error);
    }
    const passed = signalIndex === undefined ? undefined : args[signalIndex];
    const signal = passed !== undefined && isAbortSignal(passed) ? passed : undefined;
    const request = new Invocation(config, invoke, key, signal, fallback, self, args);
    if (kind !== 'promise' && kind !== 'unknown') return openStream(kind, request);

    const call = new PromiseCall(kind === 'promise' ? request : request.with(this.sight, fallback), this.divert);
    const promise = call.execute();
    return call.stream ?? (signature.kind === 'promise' ? promise : new PromiseOrObservable(promise));
  }

  private readonly sight: Invoke = (request, attempt) => {
    const result = this.invoke(request, attempt);
    if (result instanceof Promise) this.signature.kind = 'promise';
    return result;
  };

  /** A call runs as a Promise, and hands over to a stream if that is what the function turns out to return. */
  private readonly divert: Divert = (call, attempt, result) => {
    // Another protected method's answer, which shows nothing of this one's kind.
    if (result instanceof PromiseOrObservable) return false;
    const kind = (this.signature.kind = kindOf(result));
    if (kind === 'promise' || call.isDone) return false;
    const headStart = { source: result, controller: attempt.controller, target: attempt.target };
    call.handOver(attempt, () => openStream(kind, call.request, headStart));
    return true;
  };
}

function openStream(kind: Kind, request: Invocation, headStart?: HeadStart): unknown {
  if (kind === 'generator') {
    // Part of a stream is no answer to keep.
    const fallback = request.fallback && { ...request.fallback, storeFor: undefined };
    return new ProtectedGenerator((adapt) => observeRequest(request.with(request.invoke, fallback), headStart, adapt));
  }
  const observable = observeRequest(inCallersContext(request), headStart);
  if (kind !== 'hot') return observable;
  const hot = connectable(observable, { connector: () => new ReplaySubject(1), resetOnDisconnect: false });
  hot.connect();
  return hot;
}

/** The method runs only on subscription, which another request may cause: by ending its turn in `concatMap`, say. */
function inCallersContext(request: Invocation): Invocation {
  const caller = new AsyncResource('CircuitBreakerCaller');
  const { fallback } = request;
  return request.with(
    (same, attempt) => caller.runInAsyncScope(() => attempt.inScope(() => request.invoke(same, attempt))),
    fallback && {
      when: fallback.when,
      run: (...args) => caller.runInAsyncScope(fallback.run, undefined, ...args),
      // Its key may name the tenant from the context, and must agree with the method on who that is.
      storeFor: fallback.storeFor && ((...args) => caller.runInAsyncScope(fallback.storeFor!, undefined, ...args)),
    },
  );
}

function kindOf(result: unknown): Kind {
  if (isObservable(result)) return 'connect' in result ? 'hot' : 'observable';
  return isGenerator(result) ? 'generator' : 'promise';
}
