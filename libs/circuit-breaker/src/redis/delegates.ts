import { randomUUID } from 'node:crypto';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { Runtime } from '../breaker/runtime.js';
import type { RedisClock } from './clock.js';
import { Delegate } from './delegate.js';
import { branchOf, breakerOf, idOf } from './names.js';
import { Outbox } from './outbox.js';
import { LAPSE_MS, type Counts, type Report, type Verdict } from './protocol.js';

/**
 * The circuits that the fleet hears about, and whose turn it is. A breaker's own circuit and its targets are always
 * among them; a key only while it is in trouble somewhere, so healthy keys cost nothing here or in Redis.
 */
export class Delegates {
  /** What the fleet calls this instance. */
  readonly instance = randomUUID().slice(-12);
  private readonly byBranch = new Map<CircuitEntry, Delegate>();
  /** Open verdicts on circuits that this instance does not have yet. */
  private readonly waiting = new Map<string, Verdict>();
  /** Apart, so that thousands of failing keys cannot hold up the news of a whole breaker. */
  private readonly outbox = new Outbox();
  private readonly keyOutbox = new Outbox();

  constructor(
    private readonly runtime: Runtime,
    private readonly clock: RedisClock,
  ) {}

  get hasUrgent(): boolean {
    return this.outbox.hasUrgent || this.keyOutbox.hasUrgent;
  }

  peek(circuit: CircuitEntry): Delegate | undefined {
    return this.byBranch.get(circuit);
  }

  of(circuit: CircuitEntry, now: number): Delegate {
    let delegate = this.byBranch.get(circuit);
    if (delegate === undefined)
      this.byBranch.set(circuit, (delegate = new Delegate(circuit, this.clock, this.instance, now)));
    return delegate;
  }

  /** A circuit that is made during a fleet-wide open joins it. */
  welcome(circuit: CircuitEntry, now: number): void {
    if (!isKey(circuit)) this.of(circuit, now);
    const verdict = this.waiting.size === 0 ? undefined : this.waiting.get(idOf(circuit));
    if (verdict === undefined) return;
    this.waiting.delete(verdict.id);
    this.of(circuit, now).hear(verdict, undefined, now);
  }

  press(delegate: Delegate): void {
    this.outboxOf(delegate.id).addUrgent(delegate.id, delegate);
  }

  /** Queues the circuits that have news, and drops those that are gone or need no more attention. */
  survey(isConnected: boolean, now: number): void {
    for (const core of this.runtime.cores.values()) this.findSlowKeys(core, now);
    for (const [id, verdict] of this.waiting) if (this.hasLapsed(verdict, now)) this.waiting.delete(id);
    for (const [circuit, delegate] of this.byBranch) {
      const { core } = circuit;
      if (this.hasLapsed(delegate.verdict, now)) delegate.lapse(now);
      const hasNews = delegate.hasNews(now);
      const isGone = this.runtime.cores.get(core.name) !== core || core.peek(circuit.id) !== circuit;
      if (isGone || (isKey(circuit) && !delegate.isNeeded(now))) {
        if (delegate.verdict?.open !== undefined) this.waiting.set(delegate.id, delegate.verdict);
        this.byBranch.delete(circuit);
        this.outboxOf(delegate.id).remove(delegate.id);
        continue;
      }
      if (isConnected) delegate.follow(now);
      // Nobody announces how many have opened, so during trouble even an instance without calls keeps asking.
      const isDue = isKey(circuit) ? hasNews && delegate.isTroubled(now) : hasNews || delegate.verdict?.troubled;
      if (isDue) this.outboxOf(delegate.id).addRoutine(delegate);
    }
  }

  /** Takes the next reports off the queues. */
  reports(withRoutine: boolean, now: number): Report[] {
    return [...this.outbox.take(withRoutine, now), ...this.keyOutbox.take(withRoutine, now)];
  }

  /** Queues again reports that the fleet did not take. */
  resend(reports: readonly Report[], now: number): void {
    for (const { id } of reports) {
      const circuit = this.find(id, false, now);
      this.outboxOf(id).addUrgent(id, circuit && this.of(circuit, now));
    }
  }

  resendAll(now: number): void {
    for (const delegate of this.byBranch.values()) if (delegate.isTroubled(now)) this.press(delegate);
  }

  hear(verdict: Verdict, pool: readonly Counts[] | undefined, isAnswer: boolean, now: number): void {
    const { id, open, asking } = verdict;
    this.waiting.delete(id);
    const circuit = this.find(id, open !== undefined, now);
    if (circuit === undefined) {
      if (open !== undefined) this.waiting.set(id, verdict);
      if (asking !== undefined && !isAnswer) this.outboxOf(id).addUrgent(id, undefined);
    } else if (open !== undefined || verdict.troubled || this.byBranch.has(circuit)) {
      const delegate = this.of(circuit, now);
      if (delegate.hear(verdict, pool, now)) this.press(delegate);
    }
  }

  /** Forgets the verdict on a circuit, on all those of a breaker, or with no `id` on all. */
  forget(id?: string): void {
    const covers = (other: string): boolean => id === undefined || other === id || other.startsWith(`${id}:`);
    for (const other of this.waiting.keys()) if (covers(other)) this.waiting.delete(other);
    for (const delegate of this.byBranch.values()) {
      if (!covers(delegate.id)) continue;
      delegate.forget();
      if (id === undefined) continue;
      delegate.restart();
      if (!isKey(delegate.circuit)) this.press(delegate);
    }
  }

  private outboxOf(id: string): Outbox {
    return id.includes(':key:') ? this.keyOutbox : this.outbox;
  }

  private hasLapsed(verdict: Verdict | undefined, now: number): boolean {
    return verdict?.open !== undefined && now > this.clock.toLocal(verdict.open.deadline) + LAPSE_MS;
  }

  /** The fleet's keys take only spare room: they never evict one that is in use here. */
  private find(id: string, mayAdd: boolean, now: number): CircuitEntry | undefined {
    const core = this.runtime.cores.get(breakerOf(id));
    return core && branchOf(core, id, mayAdd && (core.keys?.size ?? 0) < core.settings.maxKeys, now);
  }

  /** A failing key announces itself, but a slow one has to be looked for. */
  private findSlowKeys({ keys, settings: { trip } }: BreakerCore, now: number): void {
    if (typeof trip !== 'object' || (trip.slowCallRate ?? trip.averageLatency) === undefined) return;
    for (const key of keys?.all() ?? []) {
      const { calls, slowCalls, latencySumMs } = key.window;
      if (
        slowCalls / calls >= (trip.slowCallRate ?? Infinity) ||
        latencySumMs / calls >= (trip.averageLatency ?? Infinity)
      )
        this.of(key, now);
    }
  }
}

function isKey(circuit: CircuitEntry): boolean {
  return circuit.origin.key !== undefined;
}
