import { AsyncResource } from 'node:async_hooks';
import { isObservable, throwError } from 'rxjs';
import type { CallConfig } from '../breaker/call-config.js';
import { toKey } from '../config/key.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import type { FallbackPolicy } from '../fallback/fallback.js';
import { isAbortSignal } from '../pipeline/abort-watch.js';
import { Invocation, type Run, type Work } from '../pipeline/call.js';
import type { InvocationOptions } from '../pipeline/invocation.js';
import { Scope } from '../pipeline/scope.js';
import { isHot, logUnheard, observeNow, observeSoon } from './early-call.js';
import { isGenerator, ProtectedGenerator } from './generator.js';
import { observe, type HeadStart } from './observable.js';
import { alsoIterable, PromiseOrObservable } from './promise-or-observable.js';
import { PromiseCall, type Divert } from './promise.js';

/**
 * What a function returns. A `hot` Observable has started without a subscriber, as `ClientProxy.emit` does. A
 * `declared-promise` is one that only the compiler's metadata promises, and that no call has shown yet.
 */
export type Kind = 'promise' | 'declared-promise' | 'observable' | 'hot' | 'generator' | 'unknown';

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

/** An error in the form that the function's caller expects. With `config`, one that gets no subscriber is logged. */
export function failAs(kind: Kind, error: unknown, config?: CallConfig): unknown {
  if (!isStream(kind)) return promiseAs(kind, Promise.reject(error), config);
  let isHeard = false;
  const failing = throwError(() => ((isHeard = true), error));
  if (kind === 'generator') return new ProtectedGenerator(() => failing);
  if (config !== undefined) logUnheard(config, error, () => !isHeard);
  return failing;
}

/** Makes the wrapper pass for the function: BullMQ, for one, reads `length`. */
export function disguise<Wrapper extends object>(wrapper: Wrapper, fn: { name: string; length: number }): Wrapper {
  return Object.defineProperties(wrapper, { name: { value: fn.name }, length: { value: fn.length } });
}

/** A function behind a breaker. Decorators, `wrap` and `proxy` all call through one. */
export class ProtectedFunction {
  private readonly work: Work;
  private readonly options: InvocationOptions;

  constructor(
    private readonly config: CallConfig,
    readonly signature: Signature,
    private readonly keyOf: AnyFunction | undefined,
    private readonly fallback: FallbackPolicy | undefined,
  ) {
    const { fn, signalIndex, targetIndex } = signature;
    this.options = { lacksSignal: signalIndex === undefined };
    this.work =
      signalIndex === undefined && targetIndex === undefined
        ? ({ call: { invocation } }) => Reflect.apply(fn, invocation.self, invocation.args)
        : (run) => fn.apply(run.call.invocation.self, fillArguments(signature, run));
  }

  call(self: unknown, args: unknown[]): unknown {
    const { config, signature } = this;
    const { kind, signalIndex } = signature;
    let key: string | undefined;
    try {
      if (this.keyOf !== undefined) key = toKey(this.keyOf.apply(self, args), config.core.label);
    } catch (error) {
      return failAs(kind, error, config);
    }
    const passed = signalIndex === undefined ? undefined : args[signalIndex];
    const signal = passed !== undefined && isAbortSignal(passed) ? passed : undefined;
    const work = kind === 'promise' || kind === 'generator' || kind === 'hot' ? this.work : this.learnKind;
    const invocation = new Invocation(config, work, self, args, key, signal, this.fallback, this.options);
    if (isStream(kind)) return openStream(kind, invocation);

    const call = new PromiseCall(this.divert);
    const promise = call.start(invocation);
    return call.stream ?? promiseAs(signature.kind, promise, config);
  }

  private readonly learnKind: Work = (run) => {
    const result = this.work(run);
    const { signature } = this;
    if (signature.kind === 'observable') signature.kind = isHot(result) ? 'hot' : 'observable';
    else if (!isStream(signature.kind) && result instanceof Promise && !(Symbol.asyncIterator in result))
      signature.kind = 'promise';
    return result;
  };

  /** A call runs as a Promise, and hands over to a stream if that is what the function turns out to return. */
  private readonly divert: Divert = ({ call: { invocation }, controller, circuit }, result) => {
    // Another protected method's answer shows nothing of this one's kind.
    if (result instanceof PromiseOrObservable) return undefined;
    const kind = (this.signature.kind = kindOf(result));
    if (kind === 'promise') return undefined;
    const headStart = { source: result, controller, circuit, isFallback: false };
    return () => openStream(kind, invocation.with(this.work, invocation.fallback), headStart);
  };
}

/** The caller's arguments, with the attempt's signal and target in their places. */
function fillArguments({ signalIndex, targetIndex }: Signature, run: Run): unknown[] {
  const { args, config } = run.call.invocation;
  const filled = [...args];
  if (signalIndex !== undefined) filled[signalIndex] = run.signal;
  if (targetIndex !== undefined && (filled[targetIndex] = run.target ?? args[targetIndex]) === undefined) {
    throw new CircuitBreakerSetupError(
      `${config.core.label} has no targets, but ${config.method || 'the method'} takes @Target(). ` +
        "Set targets in the breaker's options. In a test without them, pass the target as the argument.",
    );
  }
  return filled;
}

function isStream(kind: Kind): boolean {
  return kind === 'observable' || kind === 'generator' || kind === 'hot';
}

function promiseAs(kind: Kind, promise: Promise<unknown>, config?: CallConfig): unknown {
  if (kind === 'promise') return promise;
  if (kind === 'declared-promise') return alsoIterable(promise);
  return new PromiseOrObservable(promise, (error, isUnheard) => config && logUnheard(config, error, isUnheard));
}

function openStream(kind: Kind, invocation: Invocation, headStart?: HeadStart): unknown {
  if (kind === 'generator') {
    // Part of a stream is no answer to keep.
    const fallback = invocation.fallback && { ...invocation.fallback, storeFor: undefined };
    return new ProtectedGenerator(
      (toSource) => observe(invocation.with(invocation.work, fallback), headStart, toSource),
      headStart?.source as AsyncIterator<unknown> | undefined,
    );
  }
  const bound = keepingSource(inCallersContext(invocation), headStart);
  if (kind === 'hot') return observeNow(bound, headStart);
  return headStart === undefined ? observeSoon(bound) : observe(bound, headStart);
}

/**
 * Further subscribers get the source that the method has made, as with no breaker, and only a retry or a hedge runs it
 * again. A source that was made for one attempt's signal or target can serve no other.
 */
function keepingSource(invocation: Invocation, headStart: HeadStart | undefined): Invocation {
  const isReusable = ({ controller, circuit }: HeadStart | Run): boolean =>
    controller === undefined && circuit.origin.target === undefined;
  let kept = headStart && isReusable(headStart) ? headStart.source : undefined;
  return invocation.with((run) => {
    if (kept !== undefined && run.turn.reason === undefined) return kept;
    const source = invocation.work(run);
    if (isReusable(run)) kept = source;
    return source;
  }, invocation.fallback);
}

/** The method may run on a subscription, which another request may cause: by ending its turn in `concatMap`, say. */
function inCallersContext(invocation: Invocation): Invocation {
  const capture = (): AsyncResource => new AsyncResource('CircuitBreakerCaller');
  const boundary = invocation.config.settings.detached ? Scope.current(true) : undefined;
  const caller = boundary?.run(capture, undefined) ?? capture();
  const { fallback } = invocation;
  return invocation.with(
    (run) => caller.runInAsyncScope(() => run.inScope(invocation.work)),
    fallback && {
      when: fallback.when,
      run: (...args) => caller.runInAsyncScope(fallback.run, undefined, ...args),
      // Its key may name the tenant from the context, and must agree with the method on who that is.
      storeFor: fallback.storeFor && ((...args) => caller.runInAsyncScope(fallback.storeFor!, undefined, ...args)),
    },
  );
}

function kindOf(result: unknown): Kind {
  if (isObservable(result)) return isHot(result) ? 'hot' : 'observable';
  return isGenerator(result) ? 'generator' : 'promise';
}
