// The one definition of the metrics. `/prometheus` and `/otel` each spell the names in their own way.
import type { CircuitState } from '../errors/circuit-state.js';
import type { BreakerCore } from '../breaker/breaker-core.js';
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
  /** A gauge here is a count that goes up and down, so the values of several instances may be added. */
  readonly kind: 'counter' | 'gauge';
  /** Its one label besides the breaker's name. The values are fixed, which bounds the series. */
  readonly label?: { readonly name: string; readonly values: readonly string[] };
  /** A value, or values by label with the zeros left out. `undefined`: it does not apply to this breaker. */
  read(core: BreakerCore, now: number): number | Partial<Record<string, number>> | undefined;
}

export const PREFIX = 'circuit_breaker';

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

/** States come first: reading one may end an open time, which `transitions` then includes. */
export const METRICS: readonly Metric[] = [
  {
    name: 'state',
    kind: 'gauge',
    unit: '{breaker}',
    help: '1 for the state that the breaker is in, 0 for the others.',
    label: { name: 'state', values: STATES },
    read: (core, now) => ({ [core.representative(core.root, now).stateAt(now)]: 1 }),
  },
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
  {
    name: 'in_flight',
    kind: 'gauge',
    unit: '{call}',
    help: 'Attempts that are running.',
    read: ({ root }) => root.counts.inFlight,
  },
  {
    name: 'queued',
    kind: 'gauge',
    unit: '{call}',
    help: 'Calls that wait for the circuit, the bulkhead or the rate limit.',
    read: ({ root }) => root.counts.queued,
  },
  {
    name: 'calls',
    kind: 'counter',
    unit: '{call}',
    help: 'Attempts by outcome. A call that is retried makes several.',
    label: { name: 'outcome', values: ['success', 'failure', 'ignored', 'rejected'] },
    read({ root }) {
      const { successes, failures, ignored, rejected } = root.counts;
      return { success: successes, failure: failures, ignored, rejected };
    },
  },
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
    help: 'State changes of the breaker, its keys and its targets, by the new state.',
    label: { name: 'state', values: STATES },
    read: ({ meter }) => meter.transitions,
  },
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
