import type { CircuitSettings } from '../../config/settings.js';
import { LEAD_CEILING } from '../evidence/ordered-cusum.js';
import type { Sample } from '../evidence/sample.js';
import type { Trip } from '../permit.js';
import { TRIP } from '../tuning.js';
import type { Window } from '../window.js';
import { hasVolume, type TripStrategy } from './trip-strategy.js';

/** What a sample adds to the lead of failures over successes. */
export function stepOf({ outcome, isRepeat }: Sample): number {
  return outcome === 'success' ? -1 : outcome === 'ignore' || isRepeat ? 0 : 1;
}

/** The results since failures began to outnumber successes. They join the history only if that ends without a trip. */
class Trouble {
  isLasting = false;
  breachedSince: number | undefined = undefined;
  /** Failures less successes, in the order in which they ended. */
  excess = 0;
  calls = 0;
  failures = 0;
  private unknownErrors = 0;
  /** Failures since the last success. */
  private streak = 0;

  constructor(readonly since: number) {}

  add(step: number, { outcome }: Sample): void {
    if (step === 0) return;
    this.excess = Math.min(LEAD_CEILING, this.excess + step);
    this.calls++;
    this.streak = step > 0 ? this.streak + 1 : 0;
    if (step > 0) this.failures++;
    if (outcome === 'unknown-error') this.unknownErrors++;
  }

  /** An error that nobody recognises may be one caller's bad input, so those count only in a full streak. */
  credible(lead: number): number {
    return this.streak >= TRIP.decisiveLead ? lead : lead - this.unknownErrors;
  }
}

/** Opens the circuit when failures outnumber successes by more than chance explains. */
export class SelfTuningTrip implements TripStrategy {
  private trouble: Trouble | undefined = undefined;
  private calls = 0;
  private failures = 0;
  private answers = 0;

  get usualFailureRate(): number {
    return Math.min(TRIP.toleratedRate, this.failures / (this.calls || 1));
  }

  get isCalm(): boolean {
    return this.trouble === undefined;
  }

  record(sample: Sample, lead: number, window: Window, settings: CircuitSettings, now: number): Trip | undefined {
    const step = stepOf(sample);
    if (step < 0 && this.answers < 4 * TRIP.recentCalls) this.answers++;
    // Any result can complete a lead, by joining the failures that began before it to those that began after.
    if (step <= 0 && this.trouble === undefined && lead < TRIP.decisiveLead) return void this.remember(-step, 0);
    const trouble = (this.trouble ??= new Trouble(sample.startedAt));
    trouble.add(step, sample);
    if (trouble.excess > 0 || lead >= TRIP.decisiveLead) return this.judge(trouble, step, lead, window, settings, now);
    this.remember(trouble.calls, trouble.failures);
    return (this.trouble = undefined);
  }

  private judge(
    trouble: Trouble,
    step: number,
    orderedLead: number,
    window: Window,
    { minimumCalls, minimumCallsStated, minimumCallsPerSecond, sustainForMs }: CircuitSettings,
    now: number,
  ): Trip | undefined {
    const [lead, excess] = [trouble.credible(orderedLead), trouble.credible(trouble.excess)];
    trouble.isLasting ||= step > 0 && now - trouble.since >= TRIP.lastingMs;
    const threshold = trouble.isLasting && lead < TRIP.decisiveLead ? this.unlikelyLead() : TRIP.decisiveLead;
    const isBusy = hasVolume(window, minimumCallsStated ? minimumCalls : 0, minimumCallsPerSecond, now);
    // Calls in flight can hide part of a lead, so a breach ends only when the order of arrival agrees.
    if (!isBusy || Math.max(lead, excess) < threshold) return (trouble.breachedSince = undefined);
    if (lead >= threshold) trouble.breachedSince ??= now;
    if (trouble.breachedSince === undefined) return undefined;
    if (sustainForMs > 0 && (step <= 0 || now - trouble.breachedSince < sustainForMs)) return undefined;
    return { rule: 'failureLead', value: lead >= threshold ? lead : excess, threshold };
  }

  /**
   * The shortest lead that the recent failures make unlikely; each failure makes the next less surprising. The chance
   * allowed falls with the square of the answers seen, so that its sum stays small.
   */
  private unlikelyLead(): number {
    const allowed = 1e-3 / (this.answers + 10) ** 2;
    let lead = 0;
    for (let chance = 1; chance > allowed && lead < TRIP.decisiveLead; lead++) {
      const rate = Math.min(TRIP.toleratedRate, (this.failures + lead + 1) / (this.calls + lead + 1));
      chance *= rate / (1 - rate);
    }
    return lead;
  }

  private remember(calls: number, failures: number): void {
    this.calls += calls;
    this.failures += failures;
    while (this.calls >= TRIP.recentCalls) {
      this.calls >>= 1;
      this.failures >>= 1;
    }
  }
}
