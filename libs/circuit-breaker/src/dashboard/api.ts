// What the server sends and the page shows. The browser code imports this file, so it holds types only.
import type { BreakerSnapshot } from '../metrics/snapshot.js';
import type { Trip } from '../circuit/permit.js';
import type { CircuitState } from '../errors/circuit-state.js';

/** What an operator can do to a breaker, a key or a target. */
export type Control = 'force-open' | 'force-closed' | 'reset';

/**
 * How a breaker is doing, worst first. `refusing`: open, half-open or forced open. `degraded`: closed, but a key, a
 * target, another instance or the fleet's verdict is not, or calls are failing or being refused. `forced`: forced closed.
 */
export type Standing = 'refusing' | 'recovering' | 'degraded' | 'forced' | 'healthy';

/** One circuit's snapshot. A target that is a URL has no login. */
export type CircuitView = Omit<BreakerSnapshot, 'targets' | 'keys'>;

/** Attempts a second, by outcome. */
export interface Traffic<Value = number> {
  successes: Value;
  failures: Value;
  rejected: Value;
  ignored: Value;
}

/** A breaker in the list. */
export interface BreakerRow extends CircuitView {
  standing: Standing;
  critical: boolean;
  observeOnly: boolean;
  /** Present for a pool, and once a key has been used. */
  parts?: { kind: 'key' | 'target'; count: number; notClosed: number };
  /** Over the last 10 s. */
  traffic: Traffic;
  /** The last 5 minutes in steps of 10 s, oldest first. */
  trend: Traffic<number[]>;
}

/** The last 5 minutes in steps of 2 s, oldest first. */
export interface History extends Traffic<number[]> {
  /** When each step ended, in milliseconds since 1970. */
  at: number[];
  /** The snapshot's median latency in milliseconds, or `null` for a step in which no call ended. */
  p50: (number | null)[];
  /** Like `p50`. */
  p95: (number | null)[];
}

/** An entry of the timeline. Probes that fail are counted on the entry that opened the circuit. */
export interface StateChange {
  /** Rises with each entry. */
  id: number;
  /** An ISO date. */
  at: string;
  breaker: string;
  key?: string;
  target?: string;
  from: CircuitState;
  to: CircuitState;
  /** Present when `to` is `open`. */
  trip?: Trip;
  failedProbes: number;
}

/** The breaker that is being looked at. */
export interface BreakerDetail extends BreakerRow {
  history: History;
  /** A pool's worst 100 targets, or the first 20 keys that are not closed. */
  circuits: CircuitView[];
  /** Its last 50 changes, newest first. */
  timeline: StateChange[];
}

/** The answer of `GET api/breakers`, and each event of `GET api/events`. */
export interface DashboardView {
  /** The server's time, as an ISO date. */
  at: string;
  /** The host name and process id of the instance that answered. */
  instance: string;
  /** Whether controls are switched on. */
  controls: boolean;
  /** Of all breakers, whatever the search. */
  counts: Record<Standing, number>;
  /** How many breakers match the search. */
  matches: number;
  /** The worst of those that match, worst first. */
  breakers: BreakerRow[];
  /** The breaker asked for, or else the first of `breakers`. `null` if there is no such breaker. */
  detail: BreakerDetail | null;
  /** The last 50 changes of all breakers, newest first. */
  timeline: StateChange[];
}
