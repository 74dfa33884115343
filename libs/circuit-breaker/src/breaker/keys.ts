import { LRUCache } from 'lru-cache';
import { CircuitEntry, type CircuitOwner } from './circuit-entry.js';
import type { Controls } from './controls.js';

/** A key that is not closed but has had no call for this long is as good as idle. */
const FORGOTTEN_MS = 600_000;

// `maxSize` and not `max`, which would allocate room for every key up front. Eviction is decided in `evictOne`.
function recencyList<Value extends object>(): LRUCache<string, Value> {
  return new LRUCache({ maxSize: Number.MAX_SAFE_INTEGER, sizeCalculation: () => 1 });
}

/** What keys and targets need of their breaker. */
export interface ChildOwner extends CircuitOwner {
  readonly controls: Controls;
  adopt(circuit: CircuitEntry, now: number): void;
}

/** A breaker's per-key circuits, in tiers by how much forgetting one would lose. */
export class Keys {
  private readonly closed = recencyList<CircuitEntry>();
  /** Closed, but an eviction found them in use. Setting these aside keeps eviction to constant time. */
  private readonly busy = recencyList<CircuitEntry>();
  private readonly troubled = recencyList<{ circuit: CircuitEntry; usedAt: number }>();
  /** Forced or watched on their own account, and never evicted. */
  private readonly pinned = new Map<string, CircuitEntry>();

  constructor(private readonly core: ChildOwner) {}

  get size(): number {
    return this.closed.size + this.busy.size + this.troubled.size + this.pinned.size;
  }

  /** Finds or makes the key's circuit, and counts as a use of it. */
  use(key: string, now: number): CircuitEntry {
    const closed = this.closed.get(key) ?? this.busy.get(key);
    if (closed !== undefined) return closed;
    const troubled = this.troubled.get(key);
    if (troubled === undefined) return this.pinned.get(key) ?? this.add(key, now);
    troubled.usedAt = now;
    return troubled.circuit;
  }

  peek(key: string): CircuitEntry | undefined {
    return this.closed.peek(key) ?? this.busy.peek(key) ?? this.troubled.peek(key)?.circuit ?? this.pinned.get(key);
  }

  all(): CircuitEntry[] {
    return [...this.apart(), ...this.busy.values(), ...this.closed.values()];
  }

  /** The keys that may be in another state than their breaker. */
  apart(): CircuitEntry[] {
    return [...this.pinned.values(), ...Array.from(this.troubled.values(), ({ circuit }) => circuit)];
  }

  /** A call or its work has ended, which may have been the key's last. */
  rest(circuit: CircuitEntry): void {
    if (circuit.id === undefined || circuit.counts.inFlight > 0) return;
    if (this.busy.size === 0 || this.busy.peek(circuit.id) !== circuit) return;
    this.busy.delete(circuit.id);
    this.closed.set(circuit.id, circuit);
  }

  /** Moves a key to the tier that it now belongs in. */
  refile(circuit: CircuitEntry, now: number): void {
    const key = circuit.id!;
    if (this.peek(key) !== circuit) return;
    const isPinned = this.core.controls.has(circuit);
    const isTroubled = !isPinned && circuit.hasTrouble && circuit.directive === undefined;
    if ((isTroubled ? this.troubled : isPinned ? this.pinned : this.closed).has(key)) return;
    for (const tier of [this.closed, this.busy, this.troubled, this.pinned]) tier.delete(key);
    if (isPinned) this.pinned.set(key, circuit);
    else if (isTroubled) this.troubled.set(key, { circuit, usedAt: now });
    else this.closed.set(key, circuit);
  }

  /** Evicts keys until at most `most` are left, or only pinned ones. */
  trim(most: number, now: number): void {
    while (this.size > Math.max(most, this.pinned.size)) this.evictOne(now);
  }

  private add(key: string, now: number): CircuitEntry {
    this.trim(this.core.settings.maxKeys - 1, now);
    const circuit = new CircuitEntry(this.core, key);
    this.closed.set(key, circuit);
    this.core.adopt(circuit, now);
    return circuit;
  }

  private evictOne(now: number): void {
    // Without this, keys that failed once and never came back would in time crowd out all others.
    if (this.troubled.size > this.closed.size + this.busy.size) {
      const [oldest] = this.troubled.rvalues();
      const lastMatteredAt = Math.max(oldest!.usedAt, oldest!.circuit.outage?.probeAt ?? 0);
      if (now - lastMatteredAt >= FORGOTTEN_MS) return void this.troubled.pop();
    }
    for (let circuit = this.closed.pop(); circuit !== undefined; circuit = this.closed.pop()) {
      if (circuit.isIdle) return;
      this.busy.set(circuit.id!, circuit);
    }
    if (this.busy.pop() === undefined) this.troubled.pop();
  }
}
