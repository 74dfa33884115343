import { LRUCache } from 'lru-cache';
import type { Result, Ticket } from '../circuit/ticket.js';
import { Branch } from './branch.js';
import type { Engine } from './engine.js';

/** A key that is not closed but has had no call for this long is as good as idle. */
const FORGOTTEN_MS = 600_000;

// `maxSize` and not `max`, which would allocate room for every key up front. Eviction is decided in `evictOne`.
function recencyList<Value extends object>(): LRUCache<string, Value> {
  return new LRUCache({ maxSize: Number.MAX_SAFE_INTEGER, sizeCalculation: () => 1 });
}

class KeyBranch extends Branch {
  override record(ticket: Ticket, result: Result, now: number): void {
    super.record(ticket, result, now);
    if (this.tally.inFlight > 0) return;
    this.shrink();
    this.engine.keys?.rest(this);
  }
}

/** A breaker's per-key circuits, in tiers by how much forgetting one would lose. */
export class Keys {
  private readonly closed = recencyList<Branch>();
  /** Closed, but an eviction found calls in flight. Setting these aside keeps eviction to constant time. */
  private readonly busy = recencyList<Branch>();
  private readonly troubled = recencyList<{ branch: Branch; usedAt: number }>();
  /** Forced or watched on their own account, and never evicted. */
  private readonly pinned = new Map<string, Branch>();

  constructor(private readonly engine: Engine) {}

  get size(): number {
    return this.closed.size + this.busy.size + this.troubled.size + this.pinned.size;
  }

  /** Finds or makes the key's circuit, and counts as a use of it. */
  use(key: string, now: number): Branch {
    const closed = this.closed.get(key) ?? this.busy.get(key);
    if (closed !== undefined) return closed;
    const troubled = this.troubled.get(key);
    if (troubled === undefined) return this.pinned.get(key) ?? this.add(key, now);
    troubled.usedAt = now;
    return troubled.branch;
  }

  peek(key: string): Branch | undefined {
    return this.closed.peek(key) ?? this.busy.peek(key) ?? this.troubled.peek(key)?.branch ?? this.pinned.get(key);
  }

  all(): Branch[] {
    return [...this.apart(), ...this.busy.values(), ...this.closed.values()];
  }

  /** The keys that may be in another state than their breaker. */
  apart(): Branch[] {
    return [...this.pinned.values(), ...Array.from(this.troubled.values(), ({ branch }) => branch)];
  }

  /** The key has no more calls in flight. */
  rest(branch: Branch): void {
    if (this.busy.size === 0 || this.busy.peek(branch.id!) !== branch) return;
    this.busy.delete(branch.id!);
    this.closed.set(branch.id!, branch);
  }

  /** Moves a key to the tier that it now belongs in. */
  refile(branch: Branch, now: number): void {
    const key = branch.id!;
    if (this.peek(key) !== branch) return;
    const isPinned = this.engine.controls.has(branch);
    const isTroubled = !isPinned && branch.outage !== undefined && branch.directive === undefined;
    if ((isTroubled ? this.troubled : isPinned ? this.pinned : this.closed).has(key)) return;
    for (const tier of [this.closed, this.busy, this.troubled, this.pinned]) tier.delete(key);
    if (isPinned) this.pinned.set(key, branch);
    else if (isTroubled) this.troubled.set(key, { branch, usedAt: now });
    else this.closed.set(key, branch);
  }

  /** Evicts keys until at most `most` are left, or only pinned ones. */
  trim(most: number, now: number): void {
    while (this.size > Math.max(most, this.pinned.size)) this.evictOne(now);
  }

  private add(key: string, now: number): Branch {
    this.trim(this.engine.settings.maxKeys - 1, now);
    const branch = new KeyBranch(this.engine, key);
    this.closed.set(key, branch);
    this.engine.adopt(branch, now);
    return branch;
  }

  private evictOne(now: number): void {
    // Without this, keys that failed once and never came back would in time crowd out all others.
    if (this.troubled.size > this.closed.size + this.busy.size) {
      const [oldest] = this.troubled.rvalues();
      const lastMatteredAt = Math.max(oldest!.usedAt, oldest!.branch.outage?.probeAt ?? 0);
      if (now - lastMatteredAt >= FORGOTTEN_MS) return void this.troubled.pop();
    }
    for (let branch = this.closed.pop(); branch !== undefined; branch = this.closed.pop()) {
      if (branch.tally.inFlight === 0) return;
      this.busy.set(branch.id!, branch);
    }
    if (this.busy.pop() === undefined) this.troubled.pop();
  }
}
