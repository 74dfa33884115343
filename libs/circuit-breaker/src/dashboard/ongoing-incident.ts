import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Incident, IncidentCounts } from './api.js';

/** A key that opens within this time of the one before, and for the same cause, belongs to the same incident. */
export const STORM_GAP_MS = 10_000;

const COUNTED = ['rejected', 'failures', 'fallbacks'] as const;

/** Keeps an incident's entry up to date, from the totals of the circuits that are part of it. */
export class OngoingIncident {
  /** Each circuit that has yet to close, with the totals that the entry already accounts for. */
  private readonly counted = new Map<CircuitEntry, IncidentCounts>();
  private readonly members = new WeakSet<CircuitEntry>();
  private lastJoinedAt = 0;

  constructor(readonly entry: Incident) {}

  takesMoreKeys(now: number): boolean {
    return this.counted.size > 0 && now - this.lastJoinedAt < STORM_GAP_MS;
  }

  add(circuit: CircuitEntry, now: number): void {
    if (this.counted.size > 0 && !this.members.has(circuit.home)) this.entry.otherKeys++;
    this.members.add(circuit.home);
    this.counted.set(circuit, circuit.counts.totals());
    this.lastJoinedAt = now;
  }

  count(circuit: CircuitEntry): void {
    const counted = this.counted.get(circuit)!;
    const totals = circuit.counts.totals();
    for (const total of COUNTED) this.entry.counts[total] += totals[total] - counted[total];
    this.counted.set(circuit, totals);
  }

  /** The incident ends when its last circuit leaves it. */
  remove(circuit: CircuitEntry): void {
    this.count(circuit);
    this.counted.delete(circuit);
    if (this.counted.size === 0) this.entry.endedAt = new Date().toISOString();
  }
}
