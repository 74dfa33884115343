import { breakerLabel } from '../config/problems.js';
import type { CircuitState } from '../errors/circuit-state.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import type { CircuitEntry } from './circuit-entry.js';
import type { ChildOwner } from './keys.js';
import { Outliers } from './outliers.js';
import { Target } from './target.js';

const BEST_FIRST: readonly CircuitState[] = [
  'closed',
  'forced-closed',
  'recovering',
  'half-open',
  'open',
  'forced-open',
];

/** A target that tells its pool of each change of state, before anybody takes a snapshot of it. */
class PoolTarget extends Target {
  constructor(
    core: ChildOwner,
    name: string,
    private readonly owner: Pool,
  ) {
    super(core, name, owner);
  }

  protected override changed(from: CircuitState, to: CircuitState, now: number): void {
    this.owner.noteState(this, to);
    super.changed(from, to, now);
  }
}

/** Chooses among the targets that admit a call: in rotation, or in order. */
export class Pool {
  targets: readonly Target[] = [];
  /** Wall-clock time since which some target has always been closed, though they may have taken turns. */
  closedSince = 0;
  /** Present while the targets are compared with each other. */
  outliers: Outliers | undefined = undefined;
  private readonly closed = new Set<Target>();
  private byName = new Map<string, Target>();
  private cursor = 0;

  constructor(private readonly core: ChildOwner) {}

  /** Targets that stay keep their state. */
  configure(names: readonly string[], now: number): void {
    const before = this.byName;
    this.byName = new Map(names.map((name) => [name, before.get(name) ?? new PoolTarget(this.core, name, this)]));
    this.targets = [...this.byName.values()];
    this.cursor %= this.targets.length || 1;
    for (const [name, target] of this.byName) if (!before.has(name)) this.noteState(target, 'closed');
    for (const [name, target] of before) {
      if (this.byName.has(name)) continue;
      this.closed.delete(target);
      target.retire();
      this.core.controls.forget(target);
    }
    const { strategy, watchesLatency } = this.core.settings;
    const compares = strategy === 'rotate' && watchesLatency;
    if (!compares) this.outliers?.releaseAll(now);
    this.outliers = compares ? (this.outliers ?? new Outliers(this)) : undefined;
    for (const [name, target] of this.byName) if (!before.has(name)) this.core.adopt(target, now);
  }

  noteState(target: Target, state: CircuitState): void {
    // A call may outlive its target's removal.
    if (state !== 'closed' || this.peek(target.id!) !== target) return void this.closed.delete(target);
    if (this.closed.size === 0) this.closedSince = target.since;
    this.closed.add(target);
  }

  peek(name: string): Target | undefined {
    return this.byName.get(name);
  }

  get(name: string): Target {
    const target = this.byName.get(name);
    if (target !== undefined) return target;
    throw new CircuitBreakerSetupError(
      `${breakerLabel(this.core.name)} is a pool, so a key must be one of its targets, and ${show(name)} is not.`,
    );
  }

  /** Offers an attempt to the targets. Last come those that pass on their turn, then the full, then those it has tried. */
  place(tried: readonly CircuitEntry[] | undefined, admits: (target: Target) => boolean, now: number): boolean {
    if (this.core.settings.strategy === 'ordered') this.cursor = 0;
    let passing: Target[] | undefined;
    let full: Target[] | undefined;
    let repeated: Target[] | undefined;
    for (let left = this.targets.length; left > 0; left--) {
      const target = this.next();
      if (tried?.includes(target)) (repeated ??= []).push(target);
      else if (target.isFull(now)) (full ??= []).push(target);
      else if (!target.takesTurn(now)) (passing ??= []).push(target);
      else if (admits(target)) return true;
    }
    if ((passing ?? full ?? repeated) === undefined) return false;
    // The full turn above left the cursor where it was.
    this.next();
    return [...(passing ?? []), ...(full ?? []), ...(repeated ?? [])].some(admits);
  }

  turnTo(circuit: CircuitEntry): void {
    this.cursor = Math.max(0, this.targets.indexOf(circuit as Target));
  }

  next(): Target {
    const target = this.targets[this.cursor]!;
    this.cursor = this.cursor + 1 < this.targets.length ? this.cursor + 1 : 0;
    return target;
  }

  /** The target that stands for the pool: the one in the best state, and of those the first to take calls again. */
  best(now: number): Target {
    let best = this.targets[0]!;
    let bestRank = Infinity;
    for (const target of this.targets) {
      const rank = BEST_FIRST.indexOf(target.stateAt(now));
      if (rank === 0) return target;
      const isSooner = (target.retryAfterMs(now) ?? Infinity) < (best.retryAfterMs(now) ?? Infinity);
      if (rank < bestRank || (rank === bestRank && isSooner)) [best, bestRank] = [target, rank];
    }
    return best;
  }
}
