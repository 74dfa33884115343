import type { Admission } from '../circuit/limit.js';
import type { Trip } from '../circuit/permit.js';
import type { FailureDescription } from '../classify/describe-failure.js';
import type { CircuitState } from '../errors/circuit-state.js';

/** Counts since the breaker was made. Each attempt adds to one of `successes`, `failures`, `ignored` and `rejected`. */
export interface Totals {
  successes: number;
  /** The successes that were error answers, such as a 401. */
  clientErrors: number;
  /** Includes `timeouts`. */
  failures: number;
  /** Attempts that said nothing about the dependency, such as cancelled ones. */
  ignored: number;
  timeouts: number;
  /** Attempts that the circuit, the rate limit or the bulkhead refused. */
  rejected: number;
  /** Attempts after a call's first: retries, hedges and failovers. */
  retries: number;
  fallbacks: number;
  /** Times the circuit turned `open`, also after a failed probe. */
  opens: number;
}

/** Milliseconds, over the last 30 to 60 s that had calls. Percentiles are within 7%. All 0 before the first call. */
export interface LatencySummary {
  mean: number;
  p50: number;
  p95: number;
  p99: number;
}

/** What the other instances say of a circuit. Present with `sharedState`. */
export interface FleetView {
  /** Whether this instance is in touch with the others. If not, the rest is what it last heard. */
  connected: boolean;
  /** The fleet's verdict. */
  state: CircuitState;
  /** Instances that have been calling the dependency. */
  instances: number;
  /** How many of them have opened their own circuit. */
  open: number;
  /** Overrides and resets given on this instance that Redis has not yet confirmed. */
  undelivered?: number;
}

/** What enforcing would have done to the attempts of a breaker with `observeOnly`. */
export interface Trial {
  /** Attempts that the circuit, the rate limit or the bulkhead would have refused. */
  wouldRefuse: number;
  /** Those of them that succeeded: the harm that enforcing would have done. */
  wouldRefuseButSucceeded: number;
  /** Attempts that would have had to wait, whether they were then sent or refused. */
  wouldHold: number;
  /** Attempts that the default timeout would have ended. */
  wouldTimeOut: number;
}

/** Why a pool gives a target fewer turns than its peers. */
export interface HeldBack {
  reason: 'slow' | 'failing';
  /** The kind of call in which it does worst. */
  kind: string;
  /** Its latency in milliseconds or its share of failures, and the same for its peers. */
  value: number;
  peers: number;
  /** The share of its turns that it gets, from 0 to 1. */
  share: number;
}

/** A circuit at one moment, as plain JSON. */
export interface BreakerSnapshot {
  name: string;
  /** Present for a per-key circuit. */
  key?: string;
  /** Present for a pool's target. */
  target?: string;
  /** Present for the circuit of a method, function or endpoint that fails alone. */
  kind?: string;
  /** A pool has the state of its best target. */
  state: CircuitState;
  /** When the state began, as an ISO date. */
  since: string;
  /** When the present outage began, as an ISO date. Failed probes and relapses do not move it. */
  outageSince?: string;
  /** Time until it is worth calling again; while `open`, until the next probe. 0 unless the circuit is open. */
  retryAfterMs: number;
  /** Why it last opened. `at` is an ISO date. */
  lastTrip: (Trip & { at: string }) | null;
  /** What kind of failure the latest was, without its message. `at` is an ISO date. */
  lastFailure: (FailureDescription & { at: string }) | null;
  /** What the trip rules look at. While the circuit is open, what they last saw. */
  window: { calls: number; failures: number; failureRate: number; slowCalls: number };
  /** A target and a host of `http` have their own. Other keys report their breaker's, and a kind that of its owner. */
  latency: LatencySummary;
  /** Attempts that are running. */
  inFlight: number;
  /** Calls that wait for the circuit, the bulkhead or the rate limit. */
  queued: number;
  /** Probes that are out. */
  probes: number;
  /** How much traffic gets through. Present while `recovering`. */
  admitting?: Admission;
  /** A breaker's totals include those of its keys and targets. */
  totals: Totals;
  /** Present with `observeOnly`. A breaker's counts include those of its keys and targets. */
  trial?: Trial;
  /** Present for a target that does much worse than its peers. */
  heldBack?: HeldBack;
  /** Present for a pool. */
  targets?: BreakerSnapshot[];
  /** Present once a key has been used. `circuits` lists the first 20 that are not closed, or have `kinds`. */
  keys?: { count: number; notClosed: number; circuits: BreakerSnapshot[] };
  /** Present while some kinds of call are refused or limited alone. */
  kinds?: BreakerSnapshot[];
  /** Present with `sharedState`. */
  fleet?: FleetView;
}
