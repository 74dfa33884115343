import type { CircuitSettings } from '../options/settings.js';
import { backoffMs } from './backoff.js';
import type { Window } from './window.js';

const SHORTEST_MS = 250;
const LONGEST_MS = 60_000;
const JITTER = 0.2;

/** One outage, from the trip until the circuit closes, across failed probes and failed recoveries. */
export class Outage {
  /** When the circuit turns half-open. */
  probeAt = 0;
  private openings = 0;
  private calls = 0;

  constructor(readonly trippedAt: number) {}

  /** A call was offered, whether or not it was admitted. */
  noteCall(): void {
    this.calls++;
  }

  scheduleProbe({ openFor }: CircuitSettings, _window: Window, now: number, forMs?: number): void {
    this.probeAt = now + (forMs ?? (openFor === 'self-tuning' ? this.pacedMs(now) : backoffMs(openFor, this.openings)));
    this.openings++;
  }

  /** Probing every T wastes length/T calls and ends the outage T/2 late; this T makes the sum of both least. */
  private pacedMs(now: number): number {
    const best = (2 * (now - this.trippedAt)) / Math.sqrt(this.calls + 1);
    return Math.min(LONGEST_MS, Math.max(SHORTEST_MS, best)) * (1 - JITTER * Math.random());
  }
}
