import { clone, union } from 'es-toolkit';
import type { Latency } from '../metrics/latency.js';
import type { BreakerSnapshot } from '../metrics/snapshot.js';
import type { AppServices } from './app-services.js';
import type { CircuitEntry, CircuitOwner } from './circuit-entry.js';
import type { Controls } from './controls.js';
import type { Keys } from './keys.js';
import type { Pool } from './pool.js';
import { Target } from './target.js';

/** The parts of a breaker that a snapshot reads. */
interface SnapshotSource extends CircuitOwner {
  readonly keys: Keys | undefined;
  readonly pool: Pool | undefined;
  readonly controls: Controls;
  readonly latency: Latency;
  readonly runtime: AppServices;
}

const LISTED_KEYS = 20;
/** An override has no end in sight. */
const FORCED_RETRY_AFTER_MS = 10_000;

/** Time until it is worth calling again. 0 unless the circuit is open. */
export function retryAfterMs({ controls }: SnapshotSource, circuit: CircuitEntry, now: number): number {
  if (circuit.directive === undefined) return circuit.retryAfterMs(now) ?? 0;
  if (typeof circuit.directive === 'object') return controls.holdOn(circuit)?.everyMs ?? 0;
  return circuit.directive === 'forced-open' ? FORCED_RETRY_AFTER_MS : 0;
}

/** The keys that are in trouble, or forced, on their own account. */
export function keysNotClosed({ keys }: SnapshotSource, now: number): CircuitEntry[] {
  return keys?.apart().filter((key) => key.stateAt(now) !== 'closed') ?? [];
}

/** The circuits of the kinds of call that are refused or limited alone, on the breaker and on its keys or targets. */
export function kindsNotClosed({ root, keys, pool }: SnapshotSource, now: number): CircuitEntry[] {
  return [root, ...(pool?.targets ?? keys?.apart() ?? [])].flatMap((circuit) => circuit.kindsNotClosed(now));
}

export function takeSnapshot(core: SnapshotSource, circuit: CircuitEntry, now: number): BreakerSnapshot {
  const representative = core.representative(circuit, now);
  const state = representative.stateAt(now);
  const targets = circuit === core.root ? core.pool?.targets : undefined;
  const circuits = targets ?? [circuit];
  const lastTrip = [circuit, ...(targets ?? [])].reduce(
    (last, { lastTrip: trip }) => (trip !== undefined && trip.at >= (last?.at ?? 0) ? trip : last),
    circuit.lastTrip,
  );
  const { since, outageSince } =
    representative === circuit
      ? { since: circuit.since, outageSince: circuit.outage?.since }
      : datesOfPool(core.pool!, representative, now);
  const { breaker: name, ...id } = circuit.origin;
  const snapshot: BreakerSnapshot = {
    name,
    ...id,
    state,
    since: toIsoDate(since),
    retryAfterMs: retryAfterMs(core, representative, now),
    lastTrip: clone(dated(lastTrip)),
    lastFailure: clone(dated(circuit.lastFailure)),
    window: sumWindows(circuits, now),
    latency: (circuit.home instanceof Target ? circuit.home.latency : (circuit.hostLatency ?? core.latency)).summary(),
    inFlight: circuit.counts.inFlight,
    queued: circuit.counts.queued,
    probes: circuits.reduce((sum, each) => sum + each.probesOut(now), 0),
    totals: circuit.counts.totals(),
  };
  if (outageSince !== undefined) snapshot.outageSince = toIsoDate(outageSince);
  if (core.settings.observeOnly) snapshot.trial = circuit.counts.trial();
  if (state === 'recovering') snapshot.admitting = representative.admission(now);
  const heldBack = circuit instanceof Target ? circuit.heldBack : undefined;
  if (heldBack !== undefined) snapshot.heldBack = heldBack;
  if (targets !== undefined) snapshot.targets = targets.map((target) => takeSnapshot(core, target, now));
  if (circuit === core.root && core.keys !== undefined) {
    const notClosed = keysNotClosed(core, now);
    const withKinds = core.keys.apart().filter((key) => key.kindsNotClosed(now).length > 0);
    const listed = union(notClosed, withKinds)
      .slice(0, LISTED_KEYS)
      .map((key) => takeSnapshot(core, key, now));
    snapshot.keys = { count: core.keys.size, notClosed: notClosed.length, circuits: listed };
  }
  const kinds = circuit.kindsNotClosed(now);
  if (kinds.length > 0) snapshot.kinds = kinds.map((kind) => takeSnapshot(core, kind, now));
  const fleet = circuit === circuit.home ? core.runtime.fleet?.view(circuit) : undefined;
  if (fleet !== undefined) snapshot.fleet = fleet;
  return snapshot;
}

/** A pool is out only since the last of its targets went out. */
function datesOfPool(
  { targets, closedSince }: Pool,
  representative: CircuitEntry,
  now: number,
): { since: number; outageSince?: number } {
  const state = representative.stateAt(now);
  if (state === 'closed') return { since: closedSince };
  const starts = targets.filter((each) => each.stateAt(now) === state).map(({ since }) => since);
  if (representative.outage === undefined) return { since: Math.min(...starts) };
  return {
    since: state === 'forced-open' ? Math.max(...starts) : representative.since,
    outageSince: Math.max(...targets.map(({ outage }) => outage?.since ?? 0)),
  };
}

const datedCopies = new WeakMap<object, unknown>();

/** A trip or a failure with its time as an ISO date. The copy is kept, since every refusal of an outage asks for it. */
export function dated<T extends { at: number }>(event: T | undefined): (Omit<T, 'at'> & { at: string }) | null {
  if (event === undefined) return null;
  if (!datedCopies.has(event)) datedCopies.set(event, { ...event, at: toIsoDate(event.at) });
  return datedCopies.get(event) as Omit<T, 'at'> & { at: string };
}

function toIsoDate(epochMs: number): string {
  return new Date(epochMs).toISOString();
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
