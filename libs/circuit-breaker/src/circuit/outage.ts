import type { CircuitSettings } from '../config/settings.js';
import { backoffMs } from './backoff.js';
import { MARGIN_MS, type Baseline } from './baseline.js';
import type { Permit } from './permit.js';
import type { Window } from './window.js';

const SHORTEST_MS = 250;
/** Neither a self-tuned open time nor a dependency's Retry-After keeps a circuit open for longer than this. */
export const LONGEST_OPEN_MS = 60_000;
const JITTER = 0.2;
/** Traffic is judged from this far back at most, or an idle hour before the trip would make it look quiet. */
const LOOK_BACK_MS = 10_000;

/** A probe is given as long as a silence would be, within these bounds. */
const SHORTEST_PATIENCE_MS = 1000;
const LONGEST_PATIENCE_MS = 10_000;

/** A growing queue, at the moment when it was noticed. */
export interface NoticedQueue {
  readonly latencyMs: number;
  readonly inFlight: number;
  readonly hasTimeout: boolean;
}

/** One outage, from the trip until the circuit closes, across failed probes and failed recoveries. */
export class Outage {
  /** Wall-clock time of the trip. For display only. */
  readonly since = Date.now();
  /** When the circuit turns half-open. */
  probeAt = 0;
  /** Times that traffic was let back in. */
  recoveries = 0;
  /** The latest trouble was a call with no answer, so the next probe may well get none. */
  isHang = false;
  /** A queue grew, or late answers gave way to timeouts, so load is the likely cause. */
  isOverload = false;
  /** Set if a growing queue began it. */
  queue: NoticedQueue | undefined = undefined;
  private openings = 0;
  /** Calls offered since `countedSince`, which is before the trip, so that the first wait knows the traffic too. */
  private calls: number;
  private readonly countedSince: number;
  /** The outage's length in calls: the failures that began it, and those offered while the circuit was open. */
  private lostCalls: number;

  constructor(
    readonly trippedAt: number,
    window: Window,
    /** The share of calls that failed before the outage. */
    readonly usualFailureRate: number,
    /** Calls that were offered before the trip, and are not in the window since they got no answer. */
    unansweredCalls: number,
  ) {
    this.calls = window.calls + unansweredCalls;
    this.countedSince = trippedAt - Math.min(window.ageMs(trippedAt), LOOK_BACK_MS);
    this.lostCalls = Math.max(1, unansweredCalls + window.failures - usualFailureRate * window.calls);
  }

  /** A call was offered, whether or not it was admitted. */
  noteCall(isLost: boolean): void {
    this.calls++;
    if (isLost) this.lostCalls++;
  }

  /** This answer showed a growing queue. */
  noteQueue({ latencyMs, timeoutMs }: Permit, inFlight: number): void {
    this.queue = { latencyMs: latencyMs!, inFlight, hasTimeout: timeoutMs < Infinity };
    this.isOverload = true;
  }

  /** The mean time between two calls. */
  gapMs(now: number): number {
    return (now - this.countedSince) / Math.max(1, this.calls);
  }

  /** In an outage of n calls, probing every k wastes n/k calls and ends it k/2 late. As n grows, k = 2√n is best. */
  probeIntervalMs(now: number, lessMs = 0): number {
    const bestMs = 2 * Math.sqrt(this.lostCalls) * this.gapMs(now) - lessMs;
    return Math.min(LONGEST_OPEN_MS, Math.max(SHORTEST_MS, bestMs)) * (1 - JITTER * Math.random());
  }

  /** When a probe is overdue. Unless calls have been hanging, a slow one has to connect, or meets a slower dependency. */
  probePatienceMs({ answers, usualMs, hangMs }: Baseline): number {
    const benefitMs =
      answers === 0 ? LONGEST_PATIENCE_MS : Math.min(LONGEST_PATIENCE_MS, Math.max(SHORTEST_PATIENCE_MS, hangMs));
    return Math.max(this.isHang ? 0 : benefitMs, 2 * usualMs + MARGIN_MS);
  }

  /** `probeMs` is how long the failed probe took, and `askedMs` how long the dependency asked to be left alone. */
  openTimeMs({ openFor }: CircuitSettings, probeMs: number, askedMs: number, now: number): number {
    if (openFor !== 'self-tuning') return backoffMs(openFor, this.openings++);
    return Math.max(this.probeIntervalMs(now, probeMs), Math.min(askedMs, LONGEST_OPEN_MS));
  }
}
