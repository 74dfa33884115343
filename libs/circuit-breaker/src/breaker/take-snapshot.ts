import type { Branch } from './branch.js';
import type { Latency } from './latency.js';
import type { BreakerSnapshot } from './snapshot.js';

const LISTED_KEYS = 20;
/** An override has no end in sight. */
const FORCED_RETRY_AFTER_MS = 10_000;

/** Time until it is worth calling again. 0 unless the circuit is open. */
export function retryAfterMs(branch: Branch, now: number): number {
  if (branch.directive === undefined) return branch.retryAfterMs(now) ?? 0;
  if (typeof branch.directive === 'object') return branch.engine.controls.holdOn(branch)?.everyMs ?? 0;
  return branch.directive === 'forced-open' ? FORCED_RETRY_AFTER_MS : 0;
}

/** The keys that are in trouble, or forced, on their own account. */
export function keysNotClosed({ engine }: Branch, now: number): Branch[] {
  return engine.keys?.apart().filter((key) => key.stateAt(now) !== 'closed') ?? [];
}

export function takeSnapshot(branch: Branch, now: number): BreakerSnapshot {
  const { engine, tally } = branch;
  const spokesman = engine.spokesman(branch, now);
  const state = spokesman.stateAt(now);
  const targets = branch === engine.root ? engine.pool?.targets : undefined;
  const circuits = targets ?? [branch];
  const lastTrip = [branch, ...(targets ?? [])].reduce(
    (last, { lastTrip: trip }) => (trip !== undefined && trip.at >= (last?.at ?? 0) ? trip : last),
    branch.lastTrip,
  );
  const { breaker: name, ...id } = branch.origin;
  const snapshot: BreakerSnapshot = {
    name,
    ...id,
    state,
    since: new Date(spokesman.since).toISOString(),
    retryAfterMs: retryAfterMs(spokesman, now),
    lastTrip: lastTrip === undefined ? null : { ...lastTrip, at: new Date(lastTrip.at).toISOString() },
    window: sumWindows(circuits, now),
    latency: ((branch as { latency?: Latency }).latency ?? engine.latency).summary(),
    inFlight: tally.inFlight,
    queued: (engine.bulkhead?.queued ?? 0) + (engine.rateLimit?.queued ?? 0),
    probes: circuits.reduce((sum, circuit) => sum + circuit.probesOut(now), 0),
    totals: tally.totals(),
  };
  if (state === 'recovering') snapshot.admitting = spokesman.admission(now);
  if (targets !== undefined) snapshot.targets = targets.map((target) => takeSnapshot(target, now));
  if (branch === engine.root && engine.keys !== undefined) {
    const notClosed = keysNotClosed(branch, now);
    const listed = notClosed.slice(0, LISTED_KEYS).map((key) => takeSnapshot(key, now));
    snapshot.keys = { count: engine.keys.size, notClosed: notClosed.length, circuits: listed };
  }
  const fleet = engine.runtime.fleet?.view(branch);
  if (fleet !== undefined) snapshot.fleet = fleet;
  return snapshot;
}

function sumWindows(circuits: readonly Branch[], now: number): BreakerSnapshot['window'] {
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
