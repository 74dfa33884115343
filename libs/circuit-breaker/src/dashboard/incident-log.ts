import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry, CircuitOwner } from '../breaker/circuit-entry.js';
import { takeSnapshot } from '../breaker/take-snapshot.js';
import type { CircuitBreakerEvent } from '../metrics/events.js';
import type { Incident } from './api.js';
import { idOf } from './circuits.js';
import { IncidentList } from './incident-list.js';
import { OngoingIncident, STORM_GAP_MS } from './ongoing-incident.js';

/** How a circuit left `closed`. It becomes an incident, unless it joins one. */
type Opening = Omit<Incident, 'id'>;

/** The latest incidents, newest first. Each breaker has its own too, so that a noisy one hides no other's. */
export class IncidentLog {
  readonly all = new IncidentList();
  private readonly byBreaker = new WeakMap<CircuitOwner, IncidentList>();
  private readonly ongoing = new Map<CircuitEntry, OngoingIncident>();
  /** The incidents that keys have lately tripped into, by cause. */
  private readonly keyStorms = new Map<string, OngoingIncident>();
  private lastId = 0;

  constructor(private readonly cores: ReadonlyMap<string, BreakerCore>) {}

  of(core: CircuitOwner): IncidentList {
    if (!this.byBreaker.has(core)) this.byBreaker.set(core, new IncidentList());
    return this.byBreaker.get(core)!;
  }

  record(core: BreakerCore, { key, target, kind, from, to }: CircuitBreakerEvent & { type: 'state-change' }): void {
    const home = core.peek(key ?? target);
    const circuit = home && kind !== undefined ? this.circuitOfKind(home, kind) : home;
    if (circuit === undefined) return;
    const entry = this.ongoing.get(circuit)?.entry;
    if (entry !== undefined) {
      if (to === 'forced-open' || to === 'forced-closed') entry.override = to;
      // A circuit that a gauge opens has failed nothing.
      if (to === 'open' && circuit.directive === undefined) {
        if (from === 'half-open') entry.failedProbes++;
        if (from === 'recovering') entry.relapses++;
      }
    }
    this.follow(core, circuit);
    // A pool has no events of its own: its state follows from its targets'.
    if (target !== undefined) this.follow(core, core.root);
  }

  /** Updates the counts, and finds what no event tells of, such as a key that was evicted or reset with its breaker. */
  refresh(): void {
    const now = performance.now();
    for (const [cause, storm] of this.keyStorms) if (!storm.takesMoreKeys(now)) this.keyStorms.delete(cause);
    for (const core of this.cores.values()) this.follow(core, core.root);
    for (const circuit of this.ongoing.keys()) {
      const core = this.cores.get(circuit.core.name);
      if (core?.peek(circuit.id) === circuit.home) this.follow(core, circuit);
      else this.end(circuit);
    }
  }

  /** A kind that has just closed is known only by its incident. */
  private circuitOfKind(home: CircuitEntry, kind: string): CircuitEntry | undefined {
    const isWanted = (circuit: CircuitEntry): boolean => circuit.home === home && circuit.origin.kind === kind;
    return home.kindsNotClosed(performance.now()).find(isWanted) ?? [...this.ongoing.keys()].find(isWanted);
  }

  private follow(core: BreakerCore, circuit: CircuitEntry): void {
    const now = performance.now();
    // Reading a state may change it, which calls `record`. So the state is read before the incident is looked up.
    if (isClosed(circuit, now)) return this.end(circuit);
    if (this.ongoing.has(circuit)) return this.ongoing.get(circuit)!.count(circuit);
    const incident = this.incidentFor(core, circuit, now);
    incident.add(circuit, now);
    this.ongoing.set(circuit, incident);
  }

  private end(circuit: CircuitEntry): void {
    const incident = this.ongoing.get(circuit);
    if (incident === undefined) return;
    incident.remove(circuit);
    this.ongoing.delete(circuit);
    if (incident.entry.endedAt !== undefined)
      for (const list of [this.of(circuit.core), this.all]) list.end(incident.entry);
  }

  private incidentFor(core: BreakerCore, circuit: CircuitEntry, now: number): OngoingIncident {
    const isTrippedKey = circuit.id !== undefined && core.pool === undefined && typeof circuit.directive !== 'string';
    const opening = openingOf(core, circuit, now);
    const cause = causeOf(opening);
    const storm = this.keyStorms.get(cause);
    if (isTrippedKey && storm?.takesMoreKeys(now)) return storm;

    const incident = new OngoingIncident({ id: ++this.lastId, ...opening });
    if (isTrippedKey) this.keyStorms.set(cause, incident);
    for (const list of [this.of(core), this.all]) list.begin(incident.entry);
    return incident;
  }
}

function isClosed(circuit: CircuitEntry, now: number): boolean {
  const state = circuit.core.representative(circuit, now).stateAt(now);
  // A pool whose best target is forced closed has that state, though nothing has happened to the pool.
  return state === 'closed' || (state === 'forced-closed' && circuit.directive === undefined);
}

function openingOf(core: BreakerCore, circuit: CircuitEntry, now: number): Opening {
  const { name, kind, state, since, outageSince, lastTrip, lastFailure } = takeSnapshot(core, circuit, now);
  const entry: Opening = {
    breaker: name,
    ...idOf(core, circuit),
    kind,
    isHost: (core.keysAreHosts && circuit.id !== undefined) || undefined,
    otherKeys: 0,
    startedAt: outageSince ?? since,
    counts: { rejected: 0, failures: 0, fallbacks: 0 },
    failedProbes: 0,
    relapses: 0,
  };
  if (state === 'forced-open' || state === 'forced-closed') return { ...entry, startedAt: since, override: state };
  if (lastTrip === null) return entry;
  const { at, ...trip } = lastTrip;
  return { ...entry, trip, failure: lastFailure ?? undefined };
}

/** What the keys of a storm have in common. A failure from long before the trip is no part of its cause. */
function causeOf({ breaker, kind, startedAt, trip, failure }: Opening): string {
  const isRecent = failure !== undefined && Date.parse(startedAt) - Date.parse(failure.at) < STORM_GAP_MS;
  return JSON.stringify([breaker, kind, trip?.rule, isRecent && [failure.name, failure.code, failure.status]]);
}
