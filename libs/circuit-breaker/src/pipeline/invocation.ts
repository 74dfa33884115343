import type { CallConfig } from '../breaker/call-config.js';
import type { CallTraits } from '../circuit/evidence/call-kind.js';
import type { FallbackPolicy } from '../fallback/fallback.js';
import type { Future } from './future.js';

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
export class Invocation<Work> implements CallTraits {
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

  with(work: Work, fallback: FallbackPolicy | undefined): Invocation<Work> {
    return new Invocation(this.config, work, this.self, this.args, this.key, this.signal, fallback, this.options);
  }
}
