import type { Permit } from './permit.js';

/** A call with no timeout gives its slot back after this long, so that one that never settles cannot block recovery. */
const SLOT_MS = 60_000;

/** The calls that hold a scarce slot: probes, or those that a recovery has admitted. */
export class Slots {
  private readonly holders = new Set<Permit>();

  count(now: number): number {
    for (const permit of this.holders) {
      if (now - permit.startedAt < SLOT_MS) break;
      if (permit.timeoutMs === Infinity) this.holders.delete(permit);
    }
    return this.holders.size;
  }

  take(permit: Permit): void {
    this.holders.add(permit);
  }

  giveBack(permit: Permit): void {
    this.holders.delete(permit);
  }
}
