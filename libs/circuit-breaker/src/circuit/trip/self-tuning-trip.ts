import type { CircuitSettings } from '../../config/settings.js';
import { hasVolume, type TripStrategy } from './trip-strategy.js';
import { Lead, LEAD_CEILING, type Place } from './ordered-cusum.js';
import type { Result, Permit, Trip } from '../permit.js';
import type { Usual } from '../usual.js';
import type { Window } from '../window.js';

/** No failure rate above this is ever taken as usual, so a dependency that is broken from boot still trips. */
const TOLERATED_FAILURE_RATE = 0.3;

/** The lead that the tolerated failure rate reaches less than once in a billion calls. */
const DECISIVE_LEAD = 24;

/** Failures come in clumps, as when a connection drops, so a shorter lead must also last this long. */
const LASTING_MS = 1000;

/** A lead is weighed against half this many calls or more: few, so that a new error floor is soon learned. */
const RECENT_CALLS = 256;

/** What is usual is a mean over this many answers: many, so that the strain that builds before a trip is not. */
const KNOWN_ANSWERS = 1000;

/** The results since failures began to outnumber successes. They become usual only if it passes. */
interface Trouble {
  readonly since: number;
  isLasting: boolean;
  breachedSince: number | undefined;
  /** Failures less successes, in the order they ended. */
  excess: number;
  calls: number;
  failures: number;
}

/** Opens the circuit when failures outnumber successes by more than chance explains. */
export class SelfTuningTrip implements TripStrategy {
  private lead: Lead | undefined = undefined;
  private trouble: Trouble | undefined = undefined;
  private calls = 0;
  private failures = 0;
  private answers = 0;
  private failureRate = 0;
  private latencyMs = 0;

  usual(): Usual {
    return {
      failureRate: Math.min(TOLERATED_FAILURE_RATE, this.failureRate),
      latencyMs: this.answers > 0 ? this.latencyMs : undefined,
    };
  }

  begin(permit: Permit, now: number): void {
    permit.mark = (this.lead ??= new Lead()).begin(now);
  }

  record(permit: Permit, result: Result, window: Window, settings: CircuitSettings, now: number): Trip | undefined {
    const value = result === 'success' ? -1 : result === 'ignore' || permit.repeat ? 0 : 1;
    // Any result can complete a lead, by joining the failures that began before it to those that began after.
    const lead = (this.lead ??= new Lead()).settle(permit.mark as Place | undefined, value);
    if (value < 0) this.rememberLatency(now - permit.startedAt);
    if (value > 0 || this.trouble !== undefined || lead >= DECISIVE_LEAD) {
      const trouble = this.follow(value, lead, permit.startedAt);
      return trouble && this.weigh(trouble, value, lead, window, settings, now);
    }
    if (value < 0) this.remember(1, 0);
    return undefined;
  }

  shrink(): void {
    if (this.lead?.isBlank) this.lead = undefined;
  }

  restart(): void {
    this.lead = undefined;
    this.trouble = undefined;
    this.calls = this.failures = this.answers = this.failureRate = 0;
  }

  private follow(value: number, lead: number, since: number): Trouble | undefined {
    const trouble = (this.trouble ??= {
      since,
      isLasting: false,
      breachedSince: undefined,
      excess: 0,
      calls: 0,
      failures: 0,
    });
    trouble.excess = Math.min(LEAD_CEILING, trouble.excess + value);
    if (value !== 0) trouble.calls++;
    if (value > 0) trouble.failures++;
    if (trouble.excess > 0 || lead >= DECISIVE_LEAD) return trouble;
    this.remember(trouble.calls, trouble.failures);
    return (this.trouble = undefined);
  }

  private weigh(
    trouble: Trouble,
    value: number,
    lead: number,
    window: Window,
    { minimumCalls, minimumCallsStated, minimumCallsPerSecond, sustainForMs }: CircuitSettings,
    now: number,
  ): Trip | undefined {
    trouble.isLasting ||= value > 0 && now - trouble.since >= LASTING_MS;
    const threshold = trouble.isLasting && lead < DECISIVE_LEAD ? this.unlikelyLead() : DECISIVE_LEAD;
    if (!hasVolume(window, minimumCallsStated ? minimumCalls : 0, minimumCallsPerSecond, now)) {
      return (trouble.breachedSince = undefined);
    }
    // Calls in flight can hide part of a lead, so a breach ends only when the order of arrival agrees.
    if (Math.max(lead, trouble.excess) < threshold) return (trouble.breachedSince = undefined);
    if (lead >= threshold) trouble.breachedSince ??= now;
    if (trouble.breachedSince === undefined) return undefined;
    if (sustainForMs > 0 && (value <= 0 || now - trouble.breachedSince < sustainForMs)) return undefined;
    return { rule: 'failureLead', value: lead >= threshold ? lead : trouble.excess, threshold };
  }

  /**
   * The shortest lead that the usual failure rate makes unlikely; each failure makes the next less surprising. The
   * chance allowed falls with the square of the answers seen, down to one in a billion, so its sum stays small.
   */
  private unlikelyLead(): number {
    const allowed = 1e-3 / (this.answers + 10) ** 2;
    let lead = 0;
    for (let chance = 1; chance > allowed && lead < DECISIVE_LEAD; lead++) {
      const rate = Math.min(TOLERATED_FAILURE_RATE, (this.failures + lead + 1) / (this.calls + lead + 1));
      chance *= rate / (1 - rate);
    }
    return lead;
  }

  private remember(calls: number, failures: number): void {
    this.failureRate += (failures - calls * this.failureRate) / (this.answers + calls);
    this.calls += calls;
    this.failures += failures;
    while (this.calls >= RECENT_CALLS) {
      this.calls >>= 1;
      this.failures >>= 1;
    }
  }

  /** Once there is a mean, an answer counts for at most three times that. */
  private rememberLatency(latencyMs: number): void {
    if (this.answers < KNOWN_ANSWERS) this.answers++;
    const countedMs = this.answers < 8 ? latencyMs : Math.min(latencyMs, 3 * this.latencyMs + 1);
    this.latencyMs += (countedMs - this.latencyMs) / this.answers;
  }
}
