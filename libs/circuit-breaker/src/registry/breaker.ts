import { throwError, type Observable } from 'rxjs';
import { brand } from '../errors/brand.js';
import type { CircuitState, Override } from '../errors/circuit-state.js';
import { requireFunction } from '../config/require-function.js';
import { toKey, type Key } from '../config/key.js';
import { CircuitEntry } from '../breaker/circuit-entry.js';
import {
  fallbackFrom,
  signalFrom,
  configFor,
  statelessFallbackFrom,
  type AttemptContext,
  type ExecuteOptions,
  type ProxyOptions,
  type WrapOptions,
} from './call-options.js';
import type { BreakerCore } from '../breaker/breaker-core.js';
import { watchGauge, type Gauge, type WatchOptions } from './gauge.js';
import { PromiseCall } from '../adapters/promise.js';
import {
  declaredKind,
  disguise,
  ProtectedFunction,
  type AnyFunction,
  type Signature,
} from '../adapters/protected-function.js';
import { proxyOf } from '../adapters/proxy.js';
import { Invocation, type Run, type Work } from '../pipeline/call.js';
import type { CallConfig } from '../breaker/call-config.js';
import type { BreakerSnapshot } from '../metrics/snapshot.js';
import { observe } from '../adapters/observable.js';
import type { Runtime } from '../breaker/runtime.js';
import { takeSnapshot } from '../breaker/take-snapshot.js';

/** What a function that a breaker can protect returns. */
export type Asynchronous = PromiseLike<unknown> | Observable<unknown> | AsyncIterable<unknown>;

const EXECUTE_EXTRAS = ['signal', 'fallback', 'key'];

const NO_ARGS: readonly unknown[] = [];

class Context implements AttemptContext {
  readonly #run: Run;

  constructor(run: Run) {
    this.#run = run;
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  get attempt(): number {
    return this.#run.turn.number;
  }

  get target(): string | undefined {
    return this.#run.target;
  }
}

/** One named breaker, or one key of it. Get it from the registry, or with `@InjectBreaker()`. */
export class Breaker {
  /** @internal */
  readonly core: BreakerCore;
  /** @internal */
  readonly key: string | undefined;

  /** @internal */
  constructor(
    private readonly runtime: Runtime,
    private readonly config: CallConfig,
    key?: string,
  ) {
    this.core = config.core;
    this.key = key;
  }

  /** The name that it was registered with. */
  get name(): string {
    return this.core.name;
  }

  /** The state now. Reading it uses no probe. A pool has the state of its best target. */
  get state(): CircuitState {
    const now = performance.now();
    return this.core.representative(this.peek(now), now).stateAt(now);
  }

  /** State, cause, counts and latency, as plain JSON. */
  snapshot(): BreakerSnapshot {
    const now = performance.now();
    return takeSnapshot(this.core, this.peek(now), now);
  }

  /** Runs `work` under the breaker, once for each attempt. */
  execute<T, Fallback = never>(
    work: (context: AttemptContext) => T | PromiseLike<T>,
    options?: ExecuteOptions<Fallback | PromiseLike<Fallback>>,
  ): Promise<T | Fallback> {
    try {
      return new PromiseCall().start(this.invocation(work, options)) as Promise<T | Fallback>;
    } catch (setupError) {
      return Promise.reject(setupError);
    }
  }

  /** Like `execute`, for Observables. Each subscription is one call. */
  observe<T, Fallback = never>(
    work: (context: AttemptContext) => Observable<T>,
    options?: ExecuteOptions<Observable<Fallback> | PromiseLike<Fallback> | Fallback>,
  ): Observable<T | Fallback> {
    try {
      return observe(this.invocation(work, options)) as Observable<T | Fallback>;
    } catch (setupError) {
      return throwError(() => setupError);
    }
  }

  /** A function that takes the same `this` and arguments as `fn`, and runs it under the breaker. */
  wrap<Fn extends (...args: never[]) => Asynchronous>(fn: Fn, options: WrapOptions<Parameters<Fn>> = {}): Fn {
    const checked = requireFunction(fn, "wrap()'s argument", this.core.label);
    return this.protect(
      { fn: checked, kind: declaredKind(fn) },
      options,
      ['fallback', 'key'],
      this.core.kindNameOf(checked),
    ) as unknown as Fn;
  }

  /** A stand-in for an RPC stub or SDK client whose listed methods run under the breaker. */
  proxy<Client extends object>(client: Client, options: ProxyOptions<Client>): Client {
    return proxyOf(client, options?.methods, this.core.label, (signature) =>
      this.protect(signature, options, ['methods', 'key']),
    );
  }

  /** The same breaker, on the circuit of one key. In a pool, the key names a target. */
  forKey(key: Key): Breaker {
    return new Breaker(this.runtime, this.config, toKey(key, this.core.label));
  }

  /** Holds the circuit open from `openAt` until the gauge falls to `closeAt`. Returns the function that stops it. */
  watch(gauge: Gauge, options: WatchOptions): () => void {
    return watchGauge(this.runtime, this.core, this.core.circuit(this.key, performance.now()), gauge, options);
  }

  /** Refuses every call, on every key, until `reset()`. */
  forceOpen(): void {
    this.force('forced-open');
  }

  /** Admits every call, on every key, until `reset()`. Timeouts, retries and limits still apply. */
  forceClosed(): void {
    this.force('forced-closed');
  }

  /** Ends an override and closes the circuit with a clean window. Totals are kept. */
  reset(): void {
    this.force(undefined);
  }

  private force(override: Override | undefined): void {
    const now = performance.now();
    const circuit = this.core.circuit(this.key, now);
    this.core.controls.force(circuit, override, now);
    this.core.runtime.fleet?.forced(circuit, override);
  }

  /** Looking at a key must not make it, or evict another. */
  private peek(now: number): CircuitEntry {
    const { core, key } = this;
    const known = core.peek(key) ?? core.pool?.get(key!);
    if (known !== undefined) return known;
    const blank = new CircuitEntry(core, key);
    core.controls.spread([blank], false, now);
    return blank;
  }

  private invocation(work: (context: AttemptContext) => unknown, options: ExecuteOptions | undefined): Invocation {
    const { label } = this.core;
    requireFunction(work, 'the work', label);
    const attempt: Work = (run) => work(new Context(run));
    if (options === undefined) return new Invocation(this.config, attempt, undefined, NO_ARGS, this.key);
    const config = configFor(this.config, options, EXECUTE_EXTRAS);
    const key = toKey(options.key, label) ?? this.key;
    const signal = signalFrom(options.signal, label);
    return new Invocation(
      config,
      attempt,
      undefined,
      NO_ARGS,
      key,
      signal,
      statelessFallbackFrom(options.fallback, label),
    );
  }

  private protect(
    signature: Signature,
    options: { key?: unknown; fallback?: unknown },
    extras: string[],
    kindName?: string,
  ): AnyFunction {
    const { key, core } = this;
    const config = configFor(this.config, options, extras).named(signature.fn.name, kindName);
    const ownKey = key === undefined ? undefined : () => key;
    const keyOf = options.key === undefined ? ownKey : requireFunction(options.key, 'key', core.label);
    const guarded = new ProtectedFunction(config, signature, keyOf, fallbackFrom(options.fallback, core.label));
    return disguise(function (this: unknown, ...args: unknown[]) {
      return guarded.call(this, args);
    }, signature.fn);
  }
}

brand(Breaker, 'Breaker');
