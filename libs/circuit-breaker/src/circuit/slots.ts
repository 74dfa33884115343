import type { Sample } from './evidence/sample.js';
import { SILENCE } from './tuning.js';

/**
 * The calls that hold a scarce slot: probes, or those that a limit has admitted. A call with no timeout gives its slot
 * back after a minute, so that one that never settles cannot block recovery.
 */
export class Slots {
  private readonly holders = new Set<Sample>();

  count(now: number): number {
    for (const holder of this.holders) {
      if (now - holder.startedAt < SILENCE.longestMs) break;
      if (holder.limitMs === Infinity) this.holders.delete(holder);
    }
    return this.holders.size;
  }

  take(holder: Sample): void {
    this.holders.add(holder);
  }

  /** Returns whether the call held a slot. */
  giveBack(holder: Sample): boolean {
    return this.holders.delete(holder);
  }
}
