import type { CircuitState } from '../errors/circuit-state.js';
import type { CircuitBreakerError } from '../errors/errors.js';
import type { BreakerSnapshot } from './snapshot.js';

/** Which circuit an event is about. */
export interface EventOrigin {
  breaker: string;
  key?: string;
  target?: string;
  /** The method, function or endpoint, while it has a circuit of its own because it fails alone. */
  kind?: string;
}

/** Why an attempt was refused. */
export type RefusalReason =
  Exclude<CircuitState, 'closed' | 'forced-closed'> | 'throttled' | 'bulkhead-full' | 'rate-limited' | 'overloaded';

/** Why a call makes another attempt. */
export type RetryReason = 'retry' | 'hedge' | 'failover';

export interface Waited {
  /** How long the circuit, the rate limit and the bulkhead held the attempt. It is not part of `latencyMs`. */
  waitedMs: number;
}

export type EventDetails =
  | { type: 'state-change'; from: CircuitState; to: CircuitState; snapshot: BreakerSnapshot }
  | ({ type: 'success'; latencyMs: number } & Waited)
  /** `error` is what was thrown, or the failing Response. */
  | ({ type: 'failure'; latencyMs: number; error: unknown; timedOut: boolean } & Waited)
  | ({ type: 'ignored' } & Waited)
  | ({ type: 'rejected'; reason: RefusalReason; error: CircuitBreakerError } & Waited)
  /** `attempt` is the number of the attempt that now begins. */
  | { type: 'retry'; reason: RetryReason; attempt: number }
  | { type: 'fallback'; error: unknown }
  /** Something beside the call went wrong: `source` is `'classify'`, `'when'`, `'gauge'` and so on. */
  | { type: 'error'; source: string; error: unknown };

/** What `events$` emits: a union on `type`. */
export type CircuitBreakerEvent = EventOrigin & EventDetails;
