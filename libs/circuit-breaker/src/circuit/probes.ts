import type { Ticket } from './ticket.js';

/** A probe with no timeout gives its slot back after this long, so one that never settles cannot block recovery. */
const SLOT_MS = 60_000;

/** The trial calls of one half-open period. */
export class Probes {
  passed = 0;
  private readonly running = new Set<Ticket>();

  /** Probes that hold a slot. */
  out(now: number): number {
    for (const ticket of this.running) {
      if (ticket.timeoutMs === Infinity && now - ticket.startedAt >= SLOT_MS) this.running.delete(ticket);
    }
    return this.running.size;
  }

  hasSlot(wanted: number, now: number): boolean {
    // With none out there is always a slot, even if a reload lowered `wanted` below what has passed.
    return this.out(now) < Math.max(1, wanted - this.passed);
  }

  take(ticket: Ticket): void {
    this.running.add(ticket);
  }

  giveBack(ticket: Ticket): void {
    this.running.delete(ticket);
  }
}
