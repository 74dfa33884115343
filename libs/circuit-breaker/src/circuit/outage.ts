import type { CircuitSettings } from '../config/settings.js';
import { backoffMs } from './backoff.js';
import { UNKNOWN, type Usual } from './usual.js';
import type { Window } from './window.js';

const SHORTEST_MS = 250;
const LONGEST_MS = 60_000;
const JITTER = 0.2;

/** One outage, from the trip until the circuit closes, across failed probes and failed recoveries. */
export class Outage {
  /** When the circuit turns half-open. */
  probeAt = 0;
  /** Times that traffic was let back in. */
  recoveries = 0;
  private openings = 0;
  /** Calls offered since `countedSince`, which is before the trip, so that the first wait knows the traffic too. */
  private calls: number;
  private readonly countedSince: number;
  /** The outage's length in calls: the failures that began it, and those offered while the circuit was shut. */
  private lostCalls: number;

  constructor(
    readonly trippedAt: number,
    window: Window,
    readonly usual: Usual = UNKNOWN,
  ) {
    this.calls = window.calls;
    this.countedSince = trippedAt - window.ageMs(trippedAt);
    this.lostCalls = Math.max(1, window.failures - usual.failureRate * window.calls);
  }

  /** A call was offered, whether or not it was admitted. */
  noteCall(isShut: boolean): void {
    this.calls++;
    if (isShut) this.lostCalls++;
  }

  /** `probeMs` is how long the probe took whose failure this follows. */
  scheduleProbe({ openFor }: CircuitSettings, now: number, forMs: number | undefined, probeMs: number): void {
    const waitMs =
      forMs ?? (openFor === 'self-tuning' ? this.pacedMs(now, probeMs) : backoffMs(openFor, this.openings));
    this.probeAt = now + waitMs;
    this.openings++;
  }

  /** In an outage of n calls, probing every k wastes n/k calls and ends it k/2 late. As n grows, k = 2√n is best. */
  private pacedMs(now: number, probeMs: number): number {
    const gapMs = (now - this.countedSince) / Math.max(1, this.calls);
    const bestMs = 2 * Math.sqrt(this.lostCalls) * gapMs - probeMs;
    return Math.min(LONGEST_MS, Math.max(SHORTEST_MS, bestMs)) * (1 - JITTER * Math.random());
  }
}
