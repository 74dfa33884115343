// The one definition of the metrics. `/prometheus` and `/otel` each spell the names in their own way.
import { snakeCase } from 'es-toolkit';
import type { CircuitState } from '../errors/circuit-state.js';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Trial } from '../metrics/snapshot.js';
import type { RefusalReason, RetryReason } from '../metrics/events.js';
import { keysNotClosed, kindsNotClosed } from '../breaker/take-snapshot.js';

export interface MetricName {
  /** Words joined by dots, without the prefix. */
  readonly name: string;
  /** In UCUM, as OpenTelemetry wants it. */
  readonly unit: string;
  readonly help: string;
}

/** A metric that is read from what a breaker counts anyway, so that it adds nothing to a call. */
export interface Metric extends MetricName {
  /** A gauge here is a count that goes up and down, so the values of several instances may be added. A level's may not. */
  readonly kind: 'counter' | 'gauge' | 'level';
  /** Whether it has series for each host, in place of each breaker. */
  readonly isPerHost?: true;
  /** Its one label besides the names of the breaker and the host. The values are fixed, which bounds the series. */
  readonly label?: { readonly name: string; readonly values: readonly string[] };
  /**
   * A value, or values by label with the zeros left out. `undefined`: it does not apply to this breaker.
   * `circuit` is the host, or else the breaker's own.
   */
  read(core: BreakerCore, now: number, circuit: CircuitEntry): number | Partial<Record<string, number>> | undefined;
}

export const PREFIX = 'circuit_breaker';

/** Not `host`, which apps and scrapers often use for the machine that reports. */
export const HOST_LABEL = 'remote_host';

export const STATES: readonly CircuitState[] = [
  'closed',
  'open',
  'half-open',
  'recovering',
  'forced-open',
  'forced-closed',
];
const RETRIES: RetryReason[] = ['retry', 'hedge', 'failover'];
const REFUSALS: RefusalReason[] = [
  'open',
  'half-open',
  'recovering',
  'forced-open',
  'throttled',
  'bulkhead-full',
  'rate-limited',
  'overloaded',
];

const STATE: Metric = {
  name: 'state',
  kind: 'gauge',
  unit: '{breaker}',
  help: '1 for the state that the breaker is in, 0 for the others.',
  label: { name: 'state', values: STATES },
  read: (core, now, circuit) => ({ [core.representative(circuit, now).stateAt(now)]: 1 }),
};

const IN_FLIGHT: Metric = {
  name: 'in_flight',
  kind: 'gauge',
  unit: '{call}',
  help: 'Attempts that are running.',
  read: (_core, _now, { counts }) => counts.inFlight,
};

const CALLS: Metric = {
  name: 'calls',
  kind: 'counter',
  unit: '{call}',
  help: 'Attempts by outcome. A call that is retried makes several.',
  label: { name: 'outcome', values: ['success', 'failure', 'ignored', 'rejected'] },
  read(_core, _now, { counts: { successes, failures, ignored, rejected } }) {
    return { success: successes, failure: failures, ignored, rejected };
  },
};

const HOST_METRICS: readonly Metric[] = [
  { ...STATE, unit: '{host}', help: '1 for the state that the host is in, 0 for the others.' },
  {
    name: 'kinds.not_closed',
    kind: 'gauge',
    unit: '{kind}',
    help: 'Endpoints of the host that are refused or limited alone.',
    read: (_core, now, host) => host.kindsNotClosed(now).length,
  },
  IN_FLIGHT,
  CALLS,
  {
    name: 'latency',
    kind: 'level',
    unit: 's',
    help: 'Time that attempts took, over the last 30 to 60 s that had calls to the host.',
    label: { name: 'percentile', values: ['50', '95', '99'] },
    read(_core, _now, host) {
      const { p50, p95, p99 } = host.hostLatency!.summary();
      return { 50: p50 / 1000, 95: p95 / 1000, 99: p99 / 1000 };
    },
  },
];

const TRIAL_HELP: Record<keyof Trial, string> = {
  wouldRefuse: 'Attempts that enforcing would have refused.',
  wouldRefuseButSucceeded: 'Attempts that enforcing would have refused, and that succeeded.',
  wouldHold: 'Attempts that enforcing would have made wait.',
  wouldTimeOut: 'Attempts that the default timeout would have ended.',
};

/** States come first: reading one may end an open time, which `transitions` then includes. */
export const METRICS: readonly Metric[] = [
  STATE,
  ...HOST_METRICS.map((metric): Metric => ({ ...metric, name: `host.${metric.name}`, isPerHost: true })),
  {
    name: 'targets',
    kind: 'gauge',
    unit: '{target}',
    help: 'Targets of a pool in each state.',
    label: { name: 'state', values: STATES },
    read: ({ pool }, now) => pool && countEach(pool.targets.map((target) => target.stateAt(now))),
  },
  {
    name: 'keys.not_closed',
    kind: 'gauge',
    unit: '{key}',
    help: 'Per-key circuits that are not closed.',
    read: (core, now) => core.keys && keysNotClosed(core, now).length,
  },
  {
    name: 'kinds.not_closed',
    kind: 'gauge',
    unit: '{kind}',
    help: 'Methods and endpoints that are refused or limited alone.',
    read: (core, now) => kindsNotClosed(core, now).length,
  },
  IN_FLIGHT,
  {
    name: 'queued',
    kind: 'gauge',
    unit: '{call}',
    help: 'Calls that wait for the circuit, the bulkhead or the rate limit.',
    read: ({ root }) => root.counts.queued,
  },
  CALLS,
  {
    name: 'timeouts',
    kind: 'counter',
    unit: '{call}',
    help: 'Failed attempts that timed out.',
    read: ({ root }) => root.counts.totals().timeouts,
  },
  {
    name: 'client_errors',
    kind: 'counter',
    unit: '{call}',
    help: 'Successful attempts that were error answers, such as a 401.',
    read: ({ root }) => root.counts.totals().clientErrors,
  },
  {
    name: 'refusals',
    kind: 'counter',
    unit: '{call}',
    help: 'Rejected attempts by reason.',
    label: { name: 'reason', values: REFUSALS },
    read: ({ meter }) => meter.refusals,
  },
  {
    name: 'retries',
    kind: 'counter',
    unit: '{call}',
    help: "Attempts after a call's first, by reason.",
    label: { name: 'reason', values: RETRIES },
    read: ({ meter }) => meter.retries,
  },
  {
    name: 'fallbacks',
    kind: 'counter',
    unit: '{call}',
    help: 'Calls that ran their fallback.',
    read: ({ root }) => root.counts.totals().fallbacks,
  },
  {
    name: 'transitions',
    kind: 'counter',
    unit: '{transition}',
    help: 'State changes of the breaker, its keys, targets and kinds, by the new state.',
    label: { name: 'state', values: STATES },
    read: ({ meter }) => meter.transitions,
  },
  {
    name: 'observe_only',
    kind: 'gauge',
    unit: '{breaker}',
    help: '1 for a breaker that only observes, 0 for one that enforces.',
    read: ({ settings }) => Number(settings.observeOnly),
  },
  ...Object.entries(TRIAL_HELP).map(([count, help]): Metric => ({
    name: `trial.${snakeCase(count)}`,
    kind: 'counter',
    unit: '{call}',
    help,
    read: ({ settings, root }) => (settings.observeOnly ? root.counts.trial()[count as keyof Trial] : undefined),
  })),
];

export const DURATION: MetricName = {
  name: 'call.duration',
  unit: 's',
  help: 'Time that attempts took to succeed or fail; for a stream, to give its first value.',
};

/** Upper bounds in seconds. They reach to ten minutes, which a language model's answer can take. */
export const DURATION_BOUNDS: readonly number[] = [
  0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600,
];

function countEach(values: readonly string[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}
