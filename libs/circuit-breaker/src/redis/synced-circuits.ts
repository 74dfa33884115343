import { randomUUID } from 'node:crypto';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Runtime } from '../breaker/runtime.js';
import { breachedRule } from '../circuit/trip/rules.js';
import { CircuitSync, isOpenSince } from './circuit-sync.js';
import type { RedisClock } from './clock.js';
import { breakerNameOf, findCircuit, idOf, isKeyId } from './names.js';
import { RECORD_TTL_MS, type Counts, type Report, type Verdict } from './protocol.js';
import { ReportQueue } from './report-queue.js';

/**
 * The circuits that this instance reports on. A breaker's own circuit and its targets are always among them. A key is
 * only while it is in trouble on some instance, so healthy keys cost nothing here or in Redis.
 */
export class SyncedCircuits {
  /** This instance's name in Redis. */
  readonly instanceId = randomUUID().slice(-12);
  private readonly syncs = new Map<CircuitEntry, CircuitSync>();
  /** Open verdicts on circuits that this instance does not have yet, by circuit id. */
  private readonly pendingVerdicts = new Map<string, Verdict>();
  // Keys have their own queue, so that thousands of failing keys cannot delay the report on a whole breaker.
  private readonly breakerQueue = new ReportQueue();
  private readonly keyQueue = new ReportQueue();

  constructor(
    private readonly runtime: Runtime,
    private readonly clock: RedisClock,
  ) {}

  get hasUrgentReports(): boolean {
    return this.breakerQueue.hasUrgent || this.keyQueue.hasUrgent;
  }

  get(circuit: CircuitEntry): CircuitSync | undefined {
    return this.syncs.get(circuit);
  }

  getOrCreate(circuit: CircuitEntry, now: number): CircuitSync {
    let sync = this.syncs.get(circuit);
    if (sync === undefined)
      this.syncs.set(circuit, (sync = new CircuitSync(circuit, this.clock, this.instanceId, now)));
    return sync;
  }

  /** Takes in a new circuit, and opens it if the fleet has it open. */
  add(circuit: CircuitEntry, now: number): void {
    if (!isKey(circuit)) this.getOrCreate(circuit, now);
    const verdict = this.pendingVerdicts.size === 0 ? undefined : this.pendingVerdicts.get(idOf(circuit));
    if (verdict === undefined) return;
    this.pendingVerdicts.delete(verdict.id);
    this.getOrCreate(circuit, now).receive(verdict, undefined, now);
  }

  queueUrgent(sync: CircuitSync): void {
    this.queueOf(sync.id).addUrgent(sync.id, sync);
  }

  /** Queues the circuits that are due to report, and drops those that are gone or no longer in trouble. */
  tick(isConnected: boolean, now: number): void {
    for (const core of this.runtime.cores.values()) this.addSlowKeys(core, now);
    for (const [id, verdict] of this.pendingVerdicts)
      if (this.hasExpired(verdict, now)) this.pendingVerdicts.delete(id);
    for (const [circuit, sync] of this.syncs) {
      const { core } = circuit;
      if (this.hasExpired(sync.verdict, now)) sync.expireVerdict(now);
      const hasUpdate = sync.checkForUpdate(now);
      const isGone = this.runtime.cores.get(core.name) !== core || core.peek(circuit.id) !== circuit;
      if (isGone || (isKey(circuit) && !sync.isNeeded(now))) {
        this.remove(sync);
        continue;
      }
      if (isConnected) sync.followVerdict(now);
      // The number of tripped callers is not published, so during trouble even an idle breaker keeps asking for it.
      const isDue = isKey(circuit) ? hasUpdate && sync.isTroubled(now) : hasUpdate || sync.verdict?.isTroubled;
      if (isDue) this.queueOf(sync.id).addRoutine(sync);
    }
  }

  takeReports(includeRoutine: boolean, now: number): Report[] {
    return [...this.breakerQueue.take(includeRoutine, now), ...this.keyQueue.take(includeRoutine, now)];
  }

  /** Queues again the circuits whose reports the script dropped. */
  requeue(reports: readonly Report[], now: number): void {
    for (const { id } of reports) {
      const circuit = this.find(id, false, now);
      this.queueOf(id).addUrgent(id, circuit && this.getOrCreate(circuit, now));
    }
  }

  requeueTroubled(now: number): void {
    for (const sync of this.syncs.values()) if (sync.isTroubled(now)) this.queueUrgent(sync);
  }

  /** Passes a verdict to its circuit. `wasReported` says that it answers a report from this instance. */
  receive(verdict: Verdict, pooledCounts: readonly Counts[] | undefined, wasReported: boolean, now: number): void {
    const { id, open, poll } = verdict;
    this.pendingVerdicts.delete(id);
    const circuit = this.find(id, open !== undefined, now);
    if (circuit === undefined) {
      if (open !== undefined) this.pendingVerdicts.set(id, verdict);
      if (poll !== undefined && !wasReported) this.queueOf(id).addUrgent(id, undefined);
    } else if (open !== undefined || verdict.isTroubled || this.syncs.has(circuit)) {
      const sync = this.getOrCreate(circuit, now);
      if (sync.receive(verdict, pooledCounts, now)) this.queueUrgent(sync);
    }
  }

  /**
   * Starts a circuit afresh after a reset, which was given `at` a time on Redis's clock, or just now. The id of a breaker
   * also covers its keys and targets. A verdict that came after the reset stays.
   */
  reset(id: string, at = Infinity): void {
    const covers = (other: string): boolean => other === id || other.startsWith(`${id}:`);
    for (const [other, verdict] of this.pendingVerdicts)
      if (covers(other) && !isOpenSince(verdict, at)) this.pendingVerdicts.delete(other);
    for (const sync of this.syncs.values()) {
      if (!covers(sync.id) || isOpenSince(sync.verdict, at)) continue;
      sync.forgetVerdict();
      sync.clearFailures();
      if (!isKey(sync.circuit)) this.queueUrgent(sync);
    }
  }

  /** Forgets every verdict, after Redis has lost its contents. */
  forgetAll(): void {
    this.pendingVerdicts.clear();
    for (const sync of this.syncs.values()) sync.forgetVerdict();
  }

  private remove({ id, circuit, verdict }: CircuitSync): void {
    if (verdict?.open !== undefined) this.pendingVerdicts.set(id, verdict);
    this.syncs.delete(circuit);
    this.queueOf(id).remove(id);
  }

  private queueOf(id: string): ReportQueue {
    return isKeyId(id) ? this.keyQueue : this.breakerQueue;
  }

  private hasExpired(verdict: Verdict | undefined, now: number): boolean {
    return verdict?.open !== undefined && now > this.clock.toLocal(verdict.open.deadline) + RECORD_TTL_MS;
  }

  /** A key is created for the fleet only if there is spare room, so it never evicts one that is in use here. */
  private find(id: string, mayCreate: boolean, now: number): CircuitEntry | undefined {
    const core = this.runtime.cores.get(breakerNameOf(id));
    return core && findCircuit(core, id, mayCreate && (core.keys?.size ?? 0) < core.settings.maxKeys, now);
  }

  /** The fleet is told of each failure, but not of a slow success, so slow keys have to be searched for. */
  private addSlowKeys({ keys, settings: { trip } }: BreakerCore, now: number): void {
    if (typeof trip !== 'object' || (trip.slowCallRate ?? trip.averageLatency) === undefined) return;
    const latencyRules = { slowCallRate: trip.slowCallRate, averageLatency: trip.averageLatency };
    for (const key of keys?.all() ?? []) {
      const { calls, failures, slowCalls, latencySumMs } = key.window;
      const measures = { streak: 0, calls, failures, slowCalls, latencySumMs, hasVolume: true };
      if (breachedRule(latencyRules, measures) !== undefined) this.getOrCreate(key, now);
    }
  }
}

function isKey(circuit: CircuitEntry): boolean {
  return circuit.origin.key !== undefined;
}
