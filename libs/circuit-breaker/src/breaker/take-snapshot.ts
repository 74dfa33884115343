import type { CircuitEntry } from './circuit-entry.js';
import type { Latency } from '../metrics/latency.js';
import type { BreakerSnapshot } from '../metrics/snapshot.js';

const LISTED_KEYS = 20;
/** An override has no end in sight. */
const FORCED_RETRY_AFTER_MS = 10_000;

/** Time until it is worth calling again. 0 unless the circuit is open. */
export function retryAfterMs(circuit: CircuitEntry, now: number): number {
  if (circuit.directive === undefined) return circuit.retryAfterMs(now) ?? 0;
  if (typeof circuit.directive === 'object') return circuit.core.controls.holdOn(circuit)?.everyMs ?? 0;
  return circuit.directive === 'forced-open' ? FORCED_RETRY_AFTER_MS : 0;
}

/** The keys that are in trouble, or forced, on their own account. */
export function keysNotClosed({ core }: CircuitEntry, now: number): CircuitEntry[] {
  return core.keys?.apart().filter((key) => key.stateAt(now) !== 'closed') ?? [];
}

export function takeSnapshot(circuit: CircuitEntry, now: number): BreakerSnapshot {
  const { core, counts } = circuit;
  const representative = core.representative(circuit, now);
  const state = representative.stateAt(now);
  const targets = circuit === core.root ? core.pool?.targets : undefined;
  const circuits = targets ?? [circuit];
  const lastTrip = [circuit, ...(targets ?? [])].reduce(
    (last, { lastTrip: trip }) => (trip !== undefined && trip.at >= (last?.at ?? 0) ? trip : last),
    circuit.lastTrip,
  );
  const { breaker: name, ...id } = circuit.origin;
  const snapshot: BreakerSnapshot = {
    name,
    ...id,
    state,
    since: new Date(representative.since).toISOString(),
    retryAfterMs: retryAfterMs(representative, now),
    lastTrip: lastTrip === undefined ? null : { ...lastTrip, at: new Date(lastTrip.at).toISOString() },
    window: sumWindows(circuits, now),
    latency: ((circuit as { latency?: Latency }).latency ?? core.latency).summary(),
    inFlight: counts.inFlight,
    queued: (core.bulkhead?.queued ?? 0) + (core.rateLimit?.queued ?? 0),
    probes: circuits.reduce((sum, circuit) => sum + circuit.probesOut(now), 0),
    totals: counts.totals(),
  };
  if (state === 'recovering') snapshot.admitting = representative.admission(now);
  if (targets !== undefined) snapshot.targets = targets.map((target) => takeSnapshot(target, now));
  if (circuit === core.root && core.keys !== undefined) {
    const notClosed = keysNotClosed(circuit, now);
    const listed = notClosed.slice(0, LISTED_KEYS).map((key) => takeSnapshot(key, now));
    snapshot.keys = { count: core.keys.size, notClosed: notClosed.length, circuits: listed };
  }
  const fleet = core.runtime.fleet?.view(circuit);
  if (fleet !== undefined) snapshot.fleet = fleet;
  return snapshot;
}

function sumWindows(circuits: readonly CircuitEntry[], now: number): BreakerSnapshot['window'] {
  const sum = { calls: 0, failures: 0, failureRate: 0, slowCalls: 0 };
  for (const circuit of circuits) {
    const state = circuit.stateAt(now);
    const { window } = circuit;
    if (state !== 'open' && state !== 'half-open') window.advance(now);
    sum.calls += window.calls;
    sum.failures += window.failures;
    sum.slowCalls += window.slowCalls;
  }
  sum.failureRate = sum.failures / (sum.calls || 1);
  return sum;
}
