// A call, and its attempts. They refer to each other, since a call may be made inside an attempt of another.
import { AsyncResource, executionAsyncId } from 'node:async_hooks';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Permit } from '../circuit/permit.js';
import type { CallSettings } from '../config/settings.js';
import type { Bulkhead } from '../limits/bulkhead.js';
import type { RetryReason } from '../metrics/events.js';
import type { Timer } from '../timers/timers.js';
import type { AttemptHistory } from './attempt-history.js';
import type { Cancellation } from './cancellation.js';
import type { Future } from './future.js';
import { Invocation as InvocationOf } from './invocation.js';
import type { Outcome } from './outcome.js';
import { Scope } from './scope.js';

/** The rest of the pipeline, as a policy sees it that acts on a whole call, that makes its attempts, or that acts on one. */
export type CallStep = (call: Call, cancellation: Cancellation) => Future<Outcome>;
export type TurnStep = (call: Call, cancellation: Cancellation, turn: Turn) => Future<Outcome>;
export type AttemptStep = (attempt: Attempt) => Future<Outcome>;

/** The user's code for one attempt, or for the fallback. */
export type Work = (run: Run) => unknown;

export type Invocation = InvocationOf<Work>;
export const Invocation = InvocationOf<Work>;

/** Runs work that returns one kind of result, such as a Promise, and stops waiting for it when it is cancelled. */
export interface Adapter {
  readonly isStream: boolean;
  run(run: Run, work: Work): Future<Outcome>;
}

/** When a call must end, and what ends with it. */
export interface Deadline {
  dueAt: number;
  /** One callback for each protected call inside it. */
  readonly boundCalls: Set<(outcome: Outcome) => void>;
}

/** Which attempt of its call is to be made. */
export interface Turn {
  /** Counts from 1. */
  readonly number: number;
  readonly reason: RetryReason | undefined;
  /** Called when the attempt's work starts. */
  readonly onStart: (() => void) | undefined;
}

export const FIRST_TURN: Turn = { number: 1, reason: undefined, onStart: undefined };

const NONE: readonly never[] = [];

/** One call, or one subscription. It is an `AsyncResource` so that whatever wakes it can return to its caller's context. */
export class Call extends AsyncResource {
  readonly core: BreakerCore;
  readonly settings: CallSettings;
  /** The scope that the call was made in. */
  readonly outerScope: Scope<Attempt> | undefined;
  /** When a call with `waitWhileOpen` stops waiting. 0 for any other. */
  waitsUntil: number;
  /** The last reading of the monotonic clock. Whatever waits refreshes it. */
  now: number;
  /** The circuit of the latest attempt. */
  circuit: CircuitEntry;
  /** Set by the policies that may make more than one attempt. */
  history: AttemptHistory | undefined = undefined;
  deadline: Deadline | undefined = undefined;
  /** Called with each good value of a stream. */
  onValue: ((value: unknown) => void) | undefined = undefined;

  constructor(
    readonly invocation: Invocation,
    readonly adapter: Adapter,
  ) {
    // Given as a number, the trigger spares Node from reading an options object.
    super('CircuitBreakerCall', executionAsyncId());
    const { core, settings } = invocation.config;
    this.core = core;
    this.settings = settings;
    this.now = performance.now();
    this.circuit = core.root;
    this.outerScope = Scope.current(settings.detached);
    this.waitsUntil = settings.waitWhileOpenMs && this.now + settings.waitWhileOpenMs;
  }

  /** Whether it only plays through what enforcing would do. Nobody waits for it, and it is in no count but the trial's. */
  get isShadow(): boolean {
    return false;
  }

  /** The attempts of other calls that this call runs inside, innermost first. */
  get outerAttempts(): readonly Attempt[] {
    return this.outerScope?.owners() ?? NONE;
  }

  /** The outer attempts whose end can reach this call: all but those around a detached call. */
  get bindingAttempts(): readonly Attempt[] {
    return this.outerScope?.owners(true) ?? NONE;
  }

  /** When the call's own deadline ends, or that of a call around it. */
  get dueAt(): number {
    const calls = [this, ...this.bindingAttempts.map(({ call }) => call)];
    return Math.min(...calls.map(({ deadline }) => deadline?.dueAt ?? Infinity));
  }

  nextTurn(reason: RetryReason, onStart?: () => void): Turn {
    this.now = performance.now();
    return { number: ++this.history!.count, reason, onStart };
  }

  /** Calls `callback` with `argument` in the caller's context, `ms` after `now`. */
  setTimer<Argument>(ms: number, callback: (argument: Argument) => void, argument?: Argument): Timer {
    return this.core.timers.set(ms, this.now, callback, this, !this.isShadow, argument);
  }

  /** Tells of a fault beside the call, such as a user's callback that threw. */
  report(source: string, error: unknown): void {
    this.core.runtime.report({ breaker: this.core.name }, source, error);
  }
}

/** One run of the user's code. A plain one is the fallback's, whose result is not judged. */
export class Run {
  /** The scope that the code runs in. */
  scope: Scope<Attempt> | undefined = undefined;
  /** Made when `signal` is first read: it costs several times the rest of a call. */
  controller: AbortController | undefined = undefined;
  /** Called when `signal` is first read. */
  onSignal: (() => void) | undefined = undefined;
  /** It was taken back, to be made afresh, and is not counted. */
  isWithdrawn = false;
  private abortReason: { readonly reason: unknown } | undefined = undefined;

  constructor(
    readonly call: Call,
    readonly cancellation: Cancellation,
    readonly turn: Turn,
    public circuit: CircuitEntry,
  ) {}

  get isFallback(): boolean {
    return true;
  }

  get signal(): AbortSignal {
    if (this.controller === undefined) {
      this.controller = new AbortController();
      this.onSignal?.();
    }
    if (this.abortReason !== undefined) this.controller.abort(this.abortReason.reason);
    return this.controller.signal;
  }

  get target(): string | undefined {
    return this.circuit.origin.target;
  }

  /** Whether the work can be stopped: it has taken the signal, or is a stream. */
  get canStop(): boolean {
    return this.controller !== undefined || this.call.adapter.isStream;
  }

  /** Whether a cancellation should stop the running work. */
  shouldStop(isForced: boolean): boolean {
    const { settings, invocation } = this.call;
    return isForced || (this.canStop && settings.idempotent && !invocation.options.mustFinish?.());
  }

  abortSignal(reason: unknown): void {
    this.abortReason = { reason };
    this.controller?.abort(reason);
  }

  /** Protected calls that `work` makes are inside this run. */
  inScope<T>(work: (run: Run) => T): T {
    const scope = this.scope ?? (this.call.settings.detached ? this.call.outerScope : undefined);
    return scope === undefined ? work(this) : scope.run(work, this);
  }
}

/** One attempt at a call's work. The circuit makes it, so only the policies from there inward see one. */
export class Attempt extends Run {
  /** The bulkhead in which it holds a slot. */
  slot: Bulkhead | undefined = undefined;
  waitedMs = 0;
  /** With `observeOnly`, the attempt that meets the circuit and the limits in this one's place. */
  shadow: Attempt | undefined = undefined;

  constructor(
    call: Call,
    cancellation: Cancellation,
    turn: Turn,
    circuit: CircuitEntry,
    readonly permit: Permit,
  ) {
    super(call, cancellation, turn, circuit);
  }

  override get isFallback(): boolean {
    return false;
  }

  useCircuit(circuit: CircuitEntry): void {
    this.circuit = this.call.circuit = circuit;
  }
}
