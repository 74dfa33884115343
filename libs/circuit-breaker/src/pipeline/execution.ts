import { AsyncResource, executionAsyncId } from 'node:async_hooks';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CallConfig } from '../breaker/call-config.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { CallTraits } from '../circuit/evidence/call-kind.js';
import type { Permit } from '../circuit/permit.js';
import type { CallSettings } from '../config/settings.js';
import type { FallbackPolicy } from '../fallback/fallback.js';
import type { Bulkhead } from '../limits/bulkhead.js';
import type { RetryReason } from '../metrics/events.js';
import type { Timer } from '../timers/timers.js';
import type { AttemptHistory } from './attempt-history.js';
import type { Future } from './future.js';
import type { Outcome } from './outcome.js';
import { Scope } from './scope.js';

/** The rest of the pipeline, as a policy sees it. */
export type Next = (execution: Execution) => Future<Outcome>;

/** The user's code for one attempt. */
export type Work = (execution: Execution) => unknown;

/** Runs work that returns one kind of result, such as a Promise, and stops waiting for it when it is cancelled. */
export interface Adapter {
  readonly isStream: boolean;
  run(execution: Execution, work: Work): Future<Outcome>;
}

/** What an execution is waiting for: a queue, a backoff, a fork or the work. */
export interface Cancellable {
  cancel(cancellation: Outcome, isForced: boolean): void;
}

/** Not an object literal: V8 may come to make those in its old space, where each would keep a finished call alive. */
export class OnCancel implements Cancellable {
  constructor(readonly cancel: Cancellable['cancel']) {}
}

/** What an adapter that knows more of its work than a method's can tell the pipeline. */
export interface InvocationOptions {
  /** The call's kind, where its method's name does not say it. */
  readonly kind?: string;
  /** A hash of the call's credentials, if it has any. It is asked for only once some call has had a 429. */
  credentials?(): string | undefined;
  /** Whether the dependency answered with a redirect, so that this error came from another host. */
  wasRedirected?(error: unknown): boolean;
  /** Whether `retry` and `hedge` may run the work again. Default: unless an argument can be read only once. */
  canRepeat?(): boolean;
  /** Whether this error proves that nothing was sent, so that a pool may move the call on without `retry`. */
  wasNeverSent?(error: unknown): boolean;
  /** The default timeout does not apply, even though the work can be stopped. A hang still counts. */
  readonly skipsDefaultTimeout?: boolean;
  /** The work has no way to read the attempt's signal. */
  readonly lacksSignal?: boolean;
  /** Whether work that has started is left to finish when a deadline around it ends. Default: unless it is idempotent. */
  mustFinish?(): boolean;
  /** The work makes no protected calls, so `tracksInnerCalls` need not slow it down. */
  readonly isInnermost?: boolean;
  /** The work is an interceptor's handler. Unlike other work that is not idempotent, it lets the calls inside it be cancelled. */
  readonly isHandler?: boolean;
  /** How long the caller says it will wait. It can only shorten `deadline`, and its end counts against no circuit. */
  readonly callerDeadlineMs?: number;
  /** Resolves when the response is over, which may be after the call. An error says that the client left before then. */
  readonly responseEnd?: Future<Error | undefined>;
}

const NO_OPTIONS: InvocationOptions = {};

/** What a caller asks for. An Observable makes one call of it for each subscription. */
export class Invocation implements CallTraits {
  constructor(
    readonly config: CallConfig,
    readonly work: Work,
    /** `this` for the work and for the user's callbacks. */
    readonly self: unknown,
    readonly args: readonly unknown[],
    readonly key: string | undefined,
    /** The caller's own signal. */
    readonly signal?: AbortSignal,
    readonly fallback?: FallbackPolicy,
    readonly options = NO_OPTIONS,
  ) {}

  get kindName(): string {
    return this.options.kind ?? this.config.kindName;
  }

  get isTimeoutDefault(): boolean {
    return this.config.settings.isTimeoutDefault;
  }

  credentials(): string | undefined {
    return this.options.credentials?.();
  }

  with(work: Work, fallback: FallbackPolicy | undefined): Invocation {
    return new Invocation(this.config, work, this.self, this.args, this.key, this.signal, fallback, this.options);
  }
}

/** When a call must end, and what ends with it. */
export interface Deadline {
  dueAt: number;
  /** One callback for each protected call inside it. */
  readonly boundCalls: Set<(cancellation: Outcome) => void>;
}

const NONE: readonly never[] = [];

/**
 * A call on its way through the pipeline. A cancelled execution stays cancelled, so a policy that must go on after
 * its inner part has timed out, such as retry or fallback, passes a fork inward: retry makes one for each attempt.
 * Cancellations travel inward to what it has as `awaited`, and outcomes travel outward through the futures of the policies.
 * It is an `AsyncResource` so that whatever wakes it can return to its caller's context.
 */
export class Execution extends AsyncResource implements Cancellable {
  readonly core: BreakerCore;
  readonly settings: CallSettings;
  /** The last reading of the monotonic clock. Whatever waits refreshes it. */
  now: number;
  /** The circuit of the latest attempt. */
  circuit: CircuitEntry;

  /** Counts from 1. */
  attempt = 1;
  retryReason: RetryReason | undefined = undefined;
  history: AttemptHistory | undefined = undefined;
  /** Called when this attempt's work starts. */
  onStart: (() => void) | undefined = undefined;
  /** Called with each good value of a stream. */
  onValue: ((value: unknown) => void) | undefined = undefined;
  /** The work is the fallback, whose result is not judged. */
  isFallback = false;
  /** Set inside the deadline policy. */
  deadline: Deadline | undefined = undefined;
  /** When a call with `waitWhileOpen` stops waiting. 0 for any other. */
  waitsUntil: number;

  permit: Permit | undefined = undefined;
  /** The steps inside the circuit, for an attempt that has to ask it again. */
  afterCircuit: Next | undefined = undefined;
  timeout: Timer | undefined = undefined;
  /** The bulkhead in which this attempt holds a slot. */
  slot: Bulkhead | undefined = undefined;
  /** The scope that the call was made in, and the one that its own work runs in. */
  readonly outerScope: Scope<Execution> | undefined;
  scope: Scope<Execution> | undefined = undefined;

  cancellation: Outcome | undefined = undefined;
  /** Without force, work that cannot be stopped or must not be is left to finish. */
  isCancelledByForce = false;
  /** What a cancellation is passed on to. */
  awaited: Cancellable | undefined = undefined;
  /** Made when `signal` is first read: it costs several times the rest of a call. */
  controller: AbortController | undefined = undefined;
  private abortReason: { readonly reason: unknown } | undefined = undefined;

  constructor(
    readonly invocation: Invocation,
    readonly adapter: Adapter,
    private readonly parent?: Execution,
  ) {
    // Given as a number, the trigger spares Node from reading an options object.
    super('CircuitBreakerCall', executionAsyncId());
    this.core = invocation.config.core;
    this.settings = parent?.settings ?? invocation.config.settings;
    this.now = parent?.now ?? performance.now();
    this.circuit = parent?.circuit ?? this.core.root;
    this.outerScope = parent === undefined ? Scope.current(this.settings.detached) : parent.outerScope;
    this.waitsUntil = parent?.waitsUntil ?? (this.settings.waitWhileOpenMs && this.now + this.settings.waitWhileOpenMs);
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.abortReason !== undefined) this.controller.abort(this.abortReason.reason);
    return this.controller.signal;
  }

  get target(): string | undefined {
    return this.circuit.origin.target;
  }

  /** Whether the work can be stopped: it has taken the signal, or is a stream. */
  get canStop(): boolean {
    return this.controller !== undefined || this.adapter.isStream;
  }

  /** The attempts of other calls that this call runs inside, innermost first. */
  get outerAttempts(): readonly Execution[] {
    return this.outerScope?.owners() ?? NONE;
  }

  /** The outer attempts whose end can reach this call: all but those around a detached call. */
  get bindingAttempts(): readonly Execution[] {
    return this.outerScope?.owners(true) ?? NONE;
  }

  /** When the call's own deadline ends, or that of a call around it. */
  get dueAt(): number {
    return Math.min(...[this, ...this.bindingAttempts].map(({ deadline }) => deadline?.dueAt ?? Infinity));
  }

  /** An execution for the inner policies. It is cancelled with this one, and can be cancelled without it. */
  fork(): Execution {
    const fork = new Execution(this.invocation, this.adapter, this);
    fork.attempt = this.attempt;
    fork.retryReason = this.retryReason;
    fork.history = this.history;
    fork.onStart = this.onStart;
    fork.onValue = this.onValue;
    fork.deadline = this.deadline;
    this.awaited = fork;
    return fork;
  }

  /** A fork for a further attempt. */
  forkAttempt(reason: RetryReason): Execution {
    const fork = this.fork();
    fork.attempt = ++this.history!.count;
    fork.retryReason = reason;
    fork.now = performance.now();
    return fork;
  }

  useCircuit(circuit: CircuitEntry): void {
    this.circuit = circuit;
    this.parent?.useCircuit(circuit);
  }

  cancel(cancellation: Outcome, isForced = true): void {
    if (this.isCancelledByForce) return;
    this.cancellation = cancellation;
    this.isCancelledByForce = isForced;
    const { awaited } = this;
    if (awaited !== undefined) this.runInAsyncScope(awaited.cancel, awaited, cancellation, isForced);
  }

  /** Whether a cancellation should stop the running work. */
  shouldStop(isForced: boolean): boolean {
    return isForced || (this.canStop && this.settings.idempotent && !this.invocation.options.mustFinish?.());
  }

  abortSignal(reason: unknown): void {
    this.abortReason = { reason };
    this.controller?.abort(reason);
  }

  /** Calls `callback` in the caller's context, `ms` after `now`. */
  setTimer(ms: number, callback: (execution: Execution) => void, keepsAlive = true): Timer {
    return this.core.timers.set(ms, this.now, callback, this, keepsAlive);
  }

  /** Protected calls that `code` makes are inside this attempt. */
  inScope<T>(code: (execution: Execution) => T): T {
    const scope = this.scope ?? (this.settings.detached ? this.outerScope : undefined);
    return scope === undefined ? code(this) : scope.run(code, this);
  }

  /** Tells of a fault beside the call, such as a user's callback that threw. */
  report(source: string, error: unknown): void {
    this.core.runtime.report({ breaker: this.core.name }, source, error);
  }
}
