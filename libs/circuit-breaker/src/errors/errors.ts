import { HttpException } from '@nestjs/common';
import { brand } from './brand.js';
import type { CircuitState } from './circuit-state.js';

// What a client may read. Names, keys and a dependency's own words stay in `message`, for the logs.
const ANSWERS = {
  CIRCUIT_OPEN: [503, 'Service Unavailable', 'The service is unavailable for now. Try again later.'],
  CALL_TIMEOUT: [504, 'Gateway Timeout', 'The call timed out. The work may still complete.'],
  BULKHEAD_FULL: [503, 'Service Unavailable', 'Too many calls are in progress. Try again later.'],
  RATE_LIMITED: [503, 'Service Unavailable', 'The call quota is used up. Try again later.'],
  OVERLOADED: [503, 'Service Unavailable', 'The service is overloaded. Try again later.'],
} as const;

/** The shortest wait that `Retry-After` can name. */
const SHORTEST_RETRY_AFTER_MS = 1000;

/** Tells the errors apart, also for clients of any transport. */
export type CircuitBreakerErrorCode = keyof typeof ANSWERS;

/** What a client receives, over any transport. */
export interface ErrorBody {
  statusCode: number;
  error: string;
  code: CircuitBreakerErrorCode;
  message: string;
  retryAfterMs?: number;
}

/** A call that a breaker refused or cut short. The dependency's own errors are never wrapped in one. */
export abstract class CircuitBreakerError extends HttpException {
  /** Which of the errors this is. */
  readonly code: CircuitBreakerErrorCode;
  /** The breaker's name. */
  readonly breaker: string;

  protected constructor(code: CircuitBreakerErrorCode, breaker: string, message: string, retryAfterMs?: number) {
    const [statusCode, error, publicMessage] = ANSWERS[code];
    const body: ErrorBody = { statusCode, error, code, message: publicMessage };
    if (retryAfterMs !== undefined) body.retryAfterMs = retryAfterMs;
    // A stack costs more than the rest of a refusal, and would show only the library's frames or a timer's.
    const { stackTraceLimit } = Error;
    Reflect.set(Error, 'stackTraceLimit', 0);
    super(body, statusCode);
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    this.code = code;
    this.breaker = breaker;
    this.message = message;
    this.stack = `${this.name}: ${message}`;
  }
}

/** Which circuit refused a call, and why. Clients get none of it. */
export type RefusalDetails = Partial<Pick<CircuitOpenError, 'key' | 'target' | 'kind' | 'lastTrip' | 'lastFailure'>>;

/** The circuit refused the call: it is open, its probes are out, or it admits only some calls. HTTP 503. */
export class CircuitOpenError extends CircuitBreakerError {
  /** The key whose circuit refused, such as a host. */
  readonly key: string | undefined;
  /** The pool's target, unless the pool refused as a whole. */
  readonly target: string | undefined;
  /** The method or endpoint, if it is refused alone. */
  readonly kind: string | undefined;
  /** Why that circuit last opened, and its latest failure, as in a snapshot. */
  readonly lastTrip: { rule: string; value: number; threshold: number; at: string } | null;
  readonly lastFailure: { name?: string; code?: string; status?: number; at: string } | null;

  constructor(
    breaker: string,
    /** The circuit's state. `'closed'` means that the throttle refused the call. */
    readonly state: CircuitState,
    /** When it is worth trying again. Sent as `Retry-After`. */
    readonly retryAfterMs: number,
    { key, target, kind, lastTrip = null, lastFailure = null }: RefusalDetails = {},
  ) {
    const part = kind !== undefined ? 'this kind of call' : key !== undefined ? 'its key' : target && 'its target';
    const why = `${part ? `the circuit of ${part}` : 'it'} is ${state === 'closed' ? 'throttling' : state}`;
    super('CIRCUIT_OPEN', breaker, `Breaker "${breaker}" refused the call: ${why}.`, retryAfterMs);
    this.key = key;
    this.target = target;
    this.kind = kind;
    this.lastTrip = lastTrip;
    this.lastFailure = lastFailure;
  }
}

/** An attempt ran past `timeout` or `idleTimeout`, or the call past `deadline`. HTTP 504. */
export class CallTimeoutError extends CircuitBreakerError {
  constructor(
    breaker: string,
    /** The limit that was reached. */
    readonly timeoutMs: number,
    method?: string,
  ) {
    const message = `${method || 'A call'} through breaker "${breaker}" timed out after ${timeoutMs} ms. The work may still complete.`;
    super('CALL_TIMEOUT', breaker, message);
  }
}

/** The bulkhead had no slot for the call, and no room or time to wait for one. HTTP 503. */
export class BulkheadFullError extends CircuitBreakerError {
  /** A slot may free at any moment, so this is the shortest wait that `Retry-After` can name. */
  readonly retryAfterMs = SHORTEST_RETRY_AFTER_MS;

  constructor(breaker: string) {
    super(
      'BULKHEAD_FULL',
      breaker,
      `Breaker "${breaker}" refused the call: its bulkhead is full.`,
      SHORTEST_RETRY_AFTER_MS,
    );
  }
}

/** The call would have exceeded `rateLimit`. HTTP 503. */
export class RateLimitedError extends CircuitBreakerError {
  constructor(
    breaker: string,
    /** When the quota has room again. Sent as `Retry-After`. */
    readonly retryAfterMs: number,
  ) {
    super('RATE_LIMITED', breaker, `Breaker "${breaker}" refused the call: its rate limit is reached.`, retryAfterMs);
  }
}

/** The interceptor's `shed` refused the request, because this process cannot keep up. HTTP 503. */
export class OverloadedError extends CircuitBreakerError {
  /** The load may fall at any moment, so this is the shortest wait that `Retry-After` can name. */
  readonly retryAfterMs = SHORTEST_RETRY_AFTER_MS;

  constructor(breaker: string) {
    super(
      'OVERLOADED',
      breaker,
      `Breaker "${breaker}" refused the request: this process is overloaded.`,
      SHORTEST_RETRY_AFTER_MS,
    );
  }
}

/** A mistake in options or wiring. It is never counted, retried or hidden by a fallback. */
export class CircuitBreakerSetupError extends Error {
  override readonly name = 'CircuitBreakerSetupError';

  /** Each mistake found, on one line. */
  readonly problems: readonly string[];

  constructor(problems: string | readonly string[]) {
    const list = typeof problems === 'string' ? [problems] : [...new Set(problems)];
    super(list.length === 1 ? list[0] : `${list.length} circuit breaker problems:\n- ${list.join('\n- ')}`);
    this.problems = list;
  }
}

brand(CircuitBreakerError, 'CircuitBreakerError');
brand(CircuitOpenError, 'CircuitOpenError');
brand(CallTimeoutError, 'CallTimeoutError');
brand(BulkheadFullError, 'BulkheadFullError');
brand(RateLimitedError, 'RateLimitedError');
brand(OverloadedError, 'OverloadedError');
brand(CircuitBreakerSetupError, 'CircuitBreakerSetupError');
