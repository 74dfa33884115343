import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Runtime } from '../breaker/runtime.js';
import type { RedisClock } from './clock.js';
import { breakerNameOf, findCircuit, idOf, rootIdOf } from './names.js';
import { BATCH_SIZE, HISTORY_TTL_MS, type OverrideEntry } from './protocol.js';
import type { SyncedCircuits } from './synced-circuits.js';

/** The latest override and the latest reset of each of a breaker's circuits, by circuit id. */
interface BreakerLog {
  readonly overrides: Map<string, OverrideEntry>;
  readonly resets: Map<string, OverrideEntry>;
  newestAt: number;
}

/**
 * Every override and reset that this instance knows of. Each entry has a time on Redis's clock and the later one wins,
 * so any instance may send any entry again, in any order, and a stale one undoes nothing.
 */
export class OverrideLog {
  private readonly logs = new Map<string, BreakerLog>();
  /** Entries that were given on this instance, until Redis confirms them. */
  private readonly undelivered = new Set<OverrideEntry>();
  /** Entries that Redis has lost, until it confirms them again. */
  private readonly lost = new Set<OverrideEntry>();
  /** Entries that were given before Redis's clock was known, with local times. */
  private readonly untimed = new Map<string, OverrideEntry>();
  private readonly startedAt = performance.now();

  constructor(
    private readonly runtime: Runtime,
    private readonly clock: RedisClock,
    private readonly circuits: SyncedCircuits,
  ) {}

  get undeliveredCount(): number {
    return this.undelivered.size + this.untimed.size;
  }

  get hasUnsent(): boolean {
    return this.undeliveredCount + this.lost.size > 0;
  }

  /** Records an override or reset that was given on this instance, and has already taken effect here. */
  addLocal(id: string, action: OverrideEntry['action'], givenAt: number): void {
    if (this.clock.isSynced) {
      const at = Math.max(this.clock.toRedis(givenAt), this.logOf(id).newestAt + 1);
      const entry = { id, action, at };
      this.insert(entry);
      this.undelivered.add(entry);
    } else {
      // Only the last override and the last reset of a circuit matter. Deleting first keeps them in order.
      const key = `${action === 'reset'} ${id}`;
      this.untimed.delete(key);
      this.untimed.set(key, { id, action, at: givenAt });
    }
  }

  /** Applies those of Redis's entries that are new to this instance. */
  merge(stored: readonly OverrideEntry[], now: number): void {
    for (const { id, action, at } of this.untimed.values()) this.addLocal(id, action, at);
    this.untimed.clear();
    for (const entry of stored.toSorted((a, b) => a.at - b.at)) {
      if (!this.isNew(entry)) continue;
      const replaced = this.insert(entry);
      if (entry.action !== 'reset') this.apply(entry, now);
      else if (this.clock.toLocal(entry.at) >= this.startedAt) this.applyReset(entry.id, entry.at, now);
      // A reset from before this instance started matters only to the overrides that it covers.
      else for (const { id, action } of replaced) if (action !== 'reset') this.applyReset(id, entry.at, now);
    }
  }

  /** Applies the overrides that were waiting for a breaker or a target that is new on this instance. */
  applyTo(circuit: CircuitEntry, now: number): void {
    const { core } = circuit;
    const overrides = this.logs.get(core.name)?.overrides;
    if (circuit === core.root) {
      for (const entry of overrides?.values() ?? []) this.apply(entry, now);
    } else if (core.pool !== undefined) {
      const entry = overrides?.get(idOf(circuit));
      if (entry !== undefined) this.apply(entry, now);
    }
  }

  /** Whether this instance knows of a reset of the circuit that Redis does not have. */
  hasUnsentReset(id: string): boolean {
    const resets = this.logs.get(breakerNameOf(id))?.resets;
    return [resets?.get(id), resets?.get(rootIdOf(id))].some(
      (reset) => reset !== undefined && (this.undelivered.has(reset) || this.lost.has(reset)),
    );
  }

  nextBatch(): OverrideEntry[] {
    return [...this.undelivered, ...this.lost].slice(0, BATCH_SIZE);
  }

  dequeue(entries: readonly OverrideEntry[]): void {
    for (const entry of entries) {
      this.undelivered.delete(entry);
      this.lost.delete(entry);
    }
  }

  /** Queues the entries that Redis has lost, and returns how many it found. */
  restoreMissing(stored: readonly OverrideEntry[], now: number): number {
    const missing = this.findMissing(stored, now);
    for (const entry of missing) this.lost.add(entry);
    return missing.length;
  }

  /** Ends the overrides that Redis no longer has, for when their resets may have expired unseen. */
  endMissing(stored: readonly OverrideEntry[], now: number): void {
    const ended = this.findMissing(stored, now).filter(({ action }) => action !== 'reset');
    for (const { id } of ended) this.logOf(id).overrides.delete(id);
    for (const { id } of ended) this.applyReset(id, this.clock.toRedis(now), now);
  }

  /** The entries that Redis once had, and that are neither among `stored` nor queued. */
  private findMissing(stored: readonly OverrideEntry[], now: number): OverrideEntry[] {
    const textOf = ({ id, action, at }: OverrideEntry): string => `${action} ${at} ${id}`;
    const present = new Set([...stored, ...this.undelivered, ...this.lost].map(textOf));
    return [...this.logs.values()].flatMap(({ resets, overrides }) => {
      for (const [id, { at }] of resets) if (now - this.clock.toLocal(at) > HISTORY_TTL_MS) resets.delete(id);
      return [...resets.values(), ...overrides.values()].filter((entry) => !present.has(textOf(entry)));
    });
  }

  /** The script's `storeEntry` decides in the same way, ties included. */
  private isNew({ id, action, at }: OverrideEntry): boolean {
    const { overrides, resets } = this.logOf(id);
    if (at <= Math.max(resets.get(id)?.at ?? 0, resets.get(rootIdOf(id))?.at ?? 0)) return false;
    const old = action === 'reset' ? undefined : overrides.get(id);
    return old === undefined || at > old.at || (at === old.at && action > old.action);
  }

  /** Returns the entries that the new one replaces. The reset of a breaker also covers its keys and targets. */
  private insert(entry: OverrideEntry): OverrideEntry[] {
    const { id, action, at } = entry;
    const log = this.logOf(id);
    const isReset = action === 'reset';
    const replaced: OverrideEntry[] = [];
    for (const entries of isReset ? [log.overrides, log.resets] : [log.overrides]) {
      for (const old of isReset && id === rootIdOf(id) ? entries.values() : [entries.get(id)]) {
        if (old === undefined || old.at > at) continue;
        entries.delete(old.id);
        replaced.push(old);
      }
    }
    this.dequeue(replaced);
    (isReset ? log.resets : log.overrides).set(id, entry);
    log.newestAt = Math.max(log.newestAt, at);
    return replaced;
  }

  /** A reset may arrive late, so it ends no trip and no override that came after its time. */
  private applyReset(id: string, at: number, now: number): void {
    const circuit = this.find(id, false, now);
    const closes = (each: CircuitEntry): boolean => !this.circuits.get(each)?.hasTrippedSince(at);
    if (circuit !== undefined) this.runtime.cores.get(circuit.core.name)!.controls.reset(circuit, now, closes);
    this.circuits.reset(id, at);
    for (const later of this.logOf(id).overrides.values()) this.apply(later, now);
  }

  private apply({ id, action, at }: OverrideEntry, now: number): void {
    const circuit = this.find(id, true, now);
    if (action !== 'reset') circuit?.core.controls.force(circuit, action, now, at);
  }

  private find(id: string, mayCreate: boolean, now: number): CircuitEntry | undefined {
    const core = this.runtime.cores.get(breakerNameOf(id));
    return core && findCircuit(core, id, mayCreate, now);
  }

  private logOf(id: string): BreakerLog {
    const name = breakerNameOf(id);
    let log = this.logs.get(name);
    if (log === undefined) this.logs.set(name, (log = { overrides: new Map(), resets: new Map(), newestAt: 0 }));
    return log;
  }
}
