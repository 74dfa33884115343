import type { Permit } from '../permit.js';

/** So few calls hardly queue behind each other, and the slowest of them is about what a slow answer takes. */
const FIRST_CALLS = 4;

/**
 * The first calls of each method after an outage. They meet a dependency that has had no load from this circuit, so
 * their latency is its own, as BBR measures the round trip while its queue is empty.
 */
export class FirstCalls {
  private readonly byMethod = new Map<string, Permit[]>();

  add(permit: Permit): void {
    const calls = this.byMethod.get(permit.method) ?? [];
    if (calls.length < FIRST_CALLS) this.byMethod.set(permit.method, [...calls, permit]);
  }

  /** The fastest answers arrive first, so a call that is still out counts with its time so far. */
  slowestMs(method: string, now: number): number {
    const calls = this.byMethod.get(method) ?? [];
    return Math.max(0, ...calls.map(({ latencyMs, startedAt }) => latencyMs ?? now - startedAt));
  }
}
