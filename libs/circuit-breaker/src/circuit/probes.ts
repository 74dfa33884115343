import type { Permit } from './permit.js';

/** A probe with no timeout gives its slot back after this long, so one that never settles cannot block recovery. */
const SLOT_MS = 60_000;

/** The trial calls of one half-open period. */
export class Probes {
  passed = 0;
  private readonly running = new Set<Permit>();

  /** Probes that hold a slot. */
  out(now: number): number {
    for (const permit of this.running) {
      if (permit.timeoutMs === Infinity && now - permit.startedAt >= SLOT_MS) this.running.delete(permit);
    }
    return this.running.size;
  }

  hasSlot(wanted: number, now: number): boolean {
    // With none out there is always a slot, even if a reload lowered `wanted` below what has passed.
    return this.out(now) < Math.max(1, wanted - this.passed);
  }

  take(permit: Permit): void {
    this.running.add(permit);
  }

  giveBack(permit: Permit): void {
    this.running.delete(permit);
  }
}
