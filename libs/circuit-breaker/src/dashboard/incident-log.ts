import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { takeSnapshot } from '../breaker/take-snapshot.js';
import type { CircuitBreakerEvent } from '../metrics/events.js';
import type { Incident } from './api.js';
import { idOf } from './circuits.js';
import { OngoingIncident } from './ongoing-incident.js';

/** Each kind has room of its own, so that keys and targets cannot push out a breaker's incident. */
const KEPT = { breaker: 50, target: 20, key: 20 };

/** The latest incidents, newest first. Each breaker has its own too, so that a noisy one hides no other's. */
export class IncidentLog {
  readonly all: Incident[] = [];
  private readonly byBreaker = new WeakMap<BreakerCore, Incident[]>();
  private readonly ongoing = new Map<CircuitEntry, OngoingIncident>();
  /** The incident that each breaker's keys last tripped into. */
  private readonly keyStorms = new WeakMap<BreakerCore, OngoingIncident>();
  private lastId = 0;

  constructor(private readonly cores: ReadonlyMap<string, BreakerCore>) {}

  of(core: BreakerCore): Incident[] {
    return this.byBreaker.get(core) ?? [];
  }

  record(core: BreakerCore, { key, target, from, to }: CircuitBreakerEvent & { type: 'state-change' }): void {
    const circuit = core.peek(key ?? target);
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
    for (const core of this.cores.values()) this.follow(core, core.root);
    for (const circuit of this.ongoing.keys()) {
      const core = this.cores.get(circuit.core.name);
      if (core?.peek(circuit.id) === circuit) this.follow(core, circuit);
      else this.end(circuit);
    }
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
    this.ongoing.get(circuit)?.remove(circuit);
    this.ongoing.delete(circuit);
  }

  private incidentFor(core: BreakerCore, circuit: CircuitEntry, now: number): OngoingIncident {
    const isTrippedKey = circuit !== core.root && core.pool === undefined && typeof circuit.directive !== 'string';
    const storm = this.keyStorms.get(core);
    if (isTrippedKey && storm?.takesMoreKeys(now)) return storm;

    const incident = new OngoingIncident(entryFor(++this.lastId, core, circuit, now));
    if (isTrippedKey) this.keyStorms.set(core, incident);
    this.byBreaker.set(core, this.of(core));
    for (const entries of [this.of(core), this.all]) keep(entries, incident.entry);
    return incident;
  }
}

function isClosed(circuit: CircuitEntry, now: number): boolean {
  const state = circuit.core.representative(circuit, now).stateAt(now);
  // A pool whose best target is forced closed has that state, though nothing has happened to the pool.
  return state === 'closed' || (state === 'forced-closed' && circuit.directive === undefined);
}

function entryFor(id: number, core: BreakerCore, circuit: CircuitEntry, now: number): Incident {
  const { name, state, since, outageSince, lastTrip, lastFailure } = takeSnapshot(core, circuit, now);
  const entry: Incident = {
    id,
    breaker: name,
    ...idOf(core, circuit),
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

/** Adds an entry. To make room it drops the oldest of the same kind, and one that has ended before one that lasts. */
function keep(entries: Incident[], entry: Incident): void {
  const kind = kindOf(entry);
  const peers = entries.filter((other) => kindOf(other) === kind);
  if (peers.length >= KEPT[kind]) {
    const dropped = peers.findLast(({ endedAt }) => endedAt !== undefined) ?? peers.at(-1)!;
    entries.splice(entries.indexOf(dropped), 1);
  }
  entries.unshift(entry);
}

function kindOf({ key, target }: Incident): keyof typeof KEPT {
  return key !== undefined ? 'key' : target !== undefined ? 'target' : 'breaker';
}
