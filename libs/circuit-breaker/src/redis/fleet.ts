import type { Cluster, Redis } from 'ioredis';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Runtime } from '../breaker/runtime.js';
import type { Fleet } from '../breaker/fleet.js';
import type { Sample } from '../circuit/evidence/sample.js';
import type { FailureHints } from '../classify/failure-hints.js';
import type { FleetView } from '../metrics/snapshot.js';
import type { CircuitState, Override } from '../errors/circuit-state.js';
import type { Boot } from '../registry/shared-state.js';
import { isTrip, type CircuitSync } from './circuit-sync.js';
import { RedisClock } from './clock.js';
import { Connection } from './connection.js';
import { idOf, namespaceOf } from './names.js';
import { OverrideLog } from './override-log.js';
import type { Quorum } from './protocol.js';
import { Session } from './session.js';
import { SyncedCircuits } from './synced-circuits.js';

/**
 * Connects one app's breakers to the other instances. Every method answers from memory. In the background, a `Session`
 * sends Redis the reports of the `SyncedCircuits` and the entries of the `OverrideLog`, and passes the replies to them.
 */
export class RedisFleet implements Fleet {
  private readonly clock = new RedisClock();
  private readonly circuits: SyncedCircuits;
  private readonly overrides: OverrideLog;
  private readonly session: Session;

  constructor(runtime: Runtime, boot: Boot, client: Redis | Cluster, prefix: string, quorum: Quorum) {
    this.circuits = new SyncedCircuits(runtime, this.clock);
    this.overrides = new OverrideLog(runtime, this.clock, this.circuits);
    this.session = new Session(
      { runtime, boot, quorum, clock: this.clock, circuits: this.circuits, overrides: this.overrides },
      (listener) => new Connection(client, namespaceOf(prefix), listener),
    );
    // Circuits may have been made, opened or forced while the app's options were still loading.
    const now = performance.now();
    for (const core of runtime.cores.values()) {
      for (const circuit of [core.root, ...core.children()]) {
        this.circuits.add(circuit, now);
        if (circuit.outage !== undefined) this.circuits.getOrCreate(circuit, now);
        const isOwn = circuit === core.root || circuit.directive !== core.root.directive;
        if (typeof circuit.directive === 'string' && isOwn) this.forced(circuit, circuit.directive);
      }
    }
  }

  get isConnected(): boolean {
    return this.session.link.status === 'up';
  }

  catchUp(): Promise<void> {
    return this.session.catchUp();
  }

  added(circuit: CircuitEntry): void {
    const now = performance.now();
    this.overrides.applyTo(circuit, now);
    this.circuits.add(circuit, now);
  }

  changed(circuit: CircuitEntry, from: CircuitState, to: CircuitState, now: number): void {
    const sync =
      to === 'open' || isTrip(from, to) ? this.circuits.getOrCreate(circuit, now) : this.circuits.get(circuit);
    if (sync?.onStateChange(from, to, now)) this.reportSoon(sync);
  }

  failed(circuit: CircuitEntry, sample: Sample, hints: FailureHints | undefined, now: number): void {
    const { trip } = circuit.core.settings;
    if (trip === false) return;
    const { traffic } = this.circuits.getOrCreate(circuit, now);
    traffic.recordCall();
    traffic.isLastFailureUnknown = sample.outcome === 'unknown-error';
    // As in the circuit itself, stated rules count attempts, and the self-tuning rule counts calls.
    if (sample.isRepeat && trip === 'self-tuning') return;
    // Stated rules tell no kinds apart, and a failure to connect counts for all of them.
    traffic.recordFailure(trip === 'self-tuning' && hints?.connection !== 'failed' ? sample.kind : undefined, now);
  }

  forced(circuit: CircuitEntry, override: Override | undefined): void {
    const id = idOf(circuit);
    this.overrides.addLocal(id, override ?? 'reset', performance.now());
    if (override === undefined) this.circuits.reset(id);
    this.session.link.exchangeSoon();
  }

  mayProbe(circuit: CircuitEntry, now: number): boolean {
    const { session } = this;
    const sync = this.circuits.get(circuit);
    sync?.traffic.recordCall();
    if (!sync?.needsLease(now) || session.link.status === 'lost') return true;
    if (sync.holdsLease) return session.isAlive(now);
    if (!sync.isLeaseCandidate) this.reportSoon(sync);
    return false;
  }

  sharesProbes(circuit: CircuitEntry): boolean {
    return this.session.link.status !== 'lost' && this.circuits.get(circuit)?.verdict?.open !== undefined;
  }

  view(circuit: CircuitEntry): FleetView {
    const now = performance.now();
    const representative = circuit.core.representative(circuit, now);
    const verdict = this.circuits.get(representative)?.verdict;
    const open = verdict?.open;
    const state = open === undefined ? 'closed' : now < this.clock.toLocal(open.deadline) ? 'open' : 'half-open';
    return {
      connected: this.isConnected,
      state: typeof representative.directive === 'string' ? representative.directive : state,
      instances: verdict?.callers ?? 0,
      open: verdict?.tripped ?? 0,
      undelivered: this.overrides.undeliveredCount,
    };
  }

  leave(): Promise<void> {
    return this.session.leave();
  }

  private reportSoon(sync: CircuitSync): void {
    this.circuits.queueUrgent(sync);
    this.session.link.exchangeSoon();
  }
}
