import type { CountedKind, Permit } from './permit.js';
import { Slots } from './slots.js';

/** This many probes that say nothing count as one that passed, or a method whose calls are all ignored would be stuck. */
const IGNORED_TO_PASS = 5;

/** The trial calls of one half-open period. */
export class Probes {
  /** Until then other calls may wait for the latest probe. */
  overdueAt = -Infinity;
  /** From then another probe may go, though the slots are taken. */
  nextAt = Infinity;
  private passed = 0;
  private ignored = 0;
  private readonly slots = new Slots();

  out(now: number): number {
    return this.slots.count(now);
  }

  hasSlot(wanted: number, now: number): boolean {
    // With none out there is always a slot, even if a reload lowered `wanted` below what has passed.
    return this.out(now) < Math.max(1, wanted - this.passed) || now >= this.nextAt;
  }

  take(permit: Permit, overdueAt: number, nextAt: number): void {
    this.slots.take(permit);
    this.overdueAt = overdueAt;
    this.nextAt = nextAt;
  }

  /** Notes a probe that did not fail. Returns whether enough have passed. */
  record(permit: Permit, kind: CountedKind, wanted: number): boolean {
    this.slots.giveBack(permit);
    if (permit.isNested || !permit.hasFinished) return false;
    return (kind === 'success' || ++this.ignored % IGNORED_TO_PASS === 0) && ++this.passed >= wanted;
  }
}
