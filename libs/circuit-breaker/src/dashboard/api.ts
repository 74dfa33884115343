// What the server sends and the page shows. The browser code imports this file, so it holds types only.
import type { BreakerSnapshot, HeldBack } from '../metrics/snapshot.js';
import type { Trip } from '../circuit/permit.js';
import type { CircuitState, Override } from '../errors/circuit-state.js';

/** What an operator can do to a breaker, a key or a target. */
export type Control = 'force-open' | 'force-closed' | 'reset';

/**
 * How a breaker or a host is doing, worst first. `refusing`: open, half-open or forced open. `degraded`: closed, but a
 * key, a target, a kind of call, another instance or the fleet's verdict is not, or a target is held back, or calls are
 * failing, hanging, slowing down or being refused. `forced`: forced closed.
 */
export type Standing = 'refusing' | 'recovering' | 'degraded' | 'forced' | 'healthy';

/** One circuit's snapshot. A target that is a URL has no login. */
export interface CircuitView extends Omit<BreakerSnapshot, 'targets' | 'keys'> {
  /** The override that was set on this very circuit. A breaker's override beats that of a key or a target. */
  override?: Override;
  /** Present while a gauge is high. The circuit is then open, unless an override says otherwise. */
  heldByGauge?: true;
}

/** Names a key or a target within its breaker. With neither, it stands for the breaker itself. */
export type CircuitId = Pick<CircuitView, 'key' | 'target'>;

/** Refused attempts, by reason. */
export type Refusals = Partial<
  Record<
    Exclude<CircuitState, 'closed' | 'forced-closed'> | 'throttled' | 'bulkhead-full' | 'rate-limited' | 'overloaded',
    number
  >
>;

/** Attempts a second, by outcome. */
export interface Traffic<Value = number> {
  successes: Value;
  failures: Value;
  rejected: Value;
  ignored: Value;
}

/** How the calls of a breaker or a host have gone lately. */
export interface Pulse {
  /** Over the last 10 s. */
  traffic: Traffic;
  /** How long calls have been in flight with none succeeding or failing. Present once that is far longer than is usual. */
  unansweredMs?: number;
  /** Present while answers take far longer than they used to, and calls pile up. */
  isSlow?: true;
}

/** A host, which is a key of the breaker `http`. */
export interface HostView extends CircuitView, Pulse {
  standing: Standing;
}

/** A breaker in the list. */
export interface BreakerRow extends CircuitView, Pulse {
  standing: Standing;
  critical: boolean;
  observeOnly: boolean;
  /** Present for a pool, and once a key has been used. */
  parts?: { kind: 'key' | 'target'; count: number; notClosed: number };
  /** Present for the breaker `http`. `worst` lists five, of those that match the search if the breaker's name does not. */
  hosts?: { counts: Record<Standing, number>; worst: HostView[] };
  /** How many kinds of call are refused or limited alone, also on its keys and targets. */
  kindsNotClosed: number;
  /** Present for a pool. */
  targetsHeldBack?: (HeldBack & { target: string })[];
  /** Over the last 10 s. */
  recentRefusals: Refusals;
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
  /** Present if the change is that of one method or endpoint. */
  kind?: string;
  from: CircuitState;
  to: CircuitState;
  /** Present when a trip caused the change. */
  trip?: Trip;
  failedProbes: number;
}

/** The attempts of this instance during an incident. A breaker's include those of its keys and targets. */
export type IncidentCounts = Pick<BreakerSnapshot['totals'], 'rejected' | 'failures' | 'fallbacks'>;

/** The time from a circuit's leaving `closed` until its return. Keys that open together for one cause share one incident. */
export interface Incident extends CircuitId {
  /** Rises with each incident. */
  id: number;
  breaker: string;
  /** Present if one method or endpoint fails alone. */
  kind?: string;
  /** Present if `key` is a host. */
  isHost?: true;
  /** How many keys opened besides `key`. */
  otherKeys: number;
  /** An ISO date. */
  startedAt: string;
  /** An ISO date. Absent while the incident lasts. */
  endedAt?: string;
  /** What began it. Absent if an operator did. */
  trip?: Trip;
  /** The last failure before the trip. */
  failure?: NonNullable<BreakerSnapshot['lastFailure']>;
  /** The last override that was set during it. */
  override?: Override;
  counts: IncidentCounts;
  failedProbes: number;
  /** Times that a circuit opened again while it was recovering. */
  relapses: number;
}

/** Which of a breaker's keys or targets are in `circuits`. */
export interface CircuitListing {
  /** The text that was searched for, or `''`. */
  search: string;
  /** Whether a key or a target has exactly that name. It is then the first of page 1. */
  hasExactMatch: boolean;
  /** How many there are on all pages. */
  matches: number;
  /** Counted from 1. */
  page: number;
  pages: number;
}

/** The breaker that is being looked at. */
export interface BreakerDetail extends BreakerRow {
  history: History;
  /** One page of 100 targets or 20 hosts or keys, worst first. Other keys than hosts are listed only if in trouble, or by a search. */
  circuits: (CircuitView | HostView)[];
  listing: CircuitListing;
  /** The overrides of its keys or targets, which a reset of the breaker ends. `circuits` lists the first 20. */
  overrides: { count: number; circuits: (CircuitId & { override: Override })[] };
  /** The targets that take calls, probes aside, whatever the search. Present for a pool. */
  targetsInUse?: string[];
  /** Since the breaker was made. */
  refusals: Refusals;
  /** Its latest incidents, newest first. */
  incidents: Incident[];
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
  /** Present with `sharedState`. `undelivered`: whether Redis has yet to confirm a control that was given here. */
  sharing?: { connected: boolean; undelivered: boolean };
  /** Of all breakers, whatever the search. */
  counts: Record<Standing, number>;
  /** Of all hosts of the breaker `http`. */
  hostCounts: Record<Standing, number>;
  /** How many breakers match the search, by their own name or that of a host. */
  matches: number;
  /** The worst of those that match, worst first. */
  breakers: BreakerRow[];
  /** The breaker asked for, or else the first of `breakers`. `null` if there is no such breaker. */
  detail: BreakerDetail | null;
  /** The latest incidents of all breakers, newest first. */
  incidents: Incident[];
  /** The last 50 changes of all breakers, newest first. */
  timeline: StateChange[];
}
