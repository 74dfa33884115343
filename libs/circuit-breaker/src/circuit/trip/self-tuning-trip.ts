import type { CircuitSettings } from '../../config/settings.js';
import type { CountedKind, Permit, Trip } from '../permit.js';
import type { Window } from '../window.js';
import { DECISIVE_LEAD, LASTING_MS, TOLERATED_FAILURE_RATE, unlikelyLead } from './cusum-threshold.js';
import { LEAD_CEILING, OrderedCusum } from './ordered-cusum.js';
import { hasVolume, type TripStrategy } from './trip-strategy.js';

/** A lead is weighed against half this many calls or more: few, so that a new error floor is soon learned. */
const RECENT_CALLS = 256;

/** The usual failure rate is a mean over this many answers: many, so that the errors before a trip are not in it. */
const KNOWN_ANSWERS = 1000;

/** The results since failures began to outnumber successes. They join the history only if that ends without a trip. */
class Trouble {
  isLasting = false;
  breachedSince: number | undefined = undefined;
  /** Failures less successes, in the order in which they ended. */
  excess = 0;
  calls = 0;
  failures = 0;
  /** The failures that were errors that nobody recognised. */
  unknownErrors = 0;
  /** Failures since the last success. */
  streak = 0;

  constructor(readonly since: number) {}

  add(step: number, kind: CountedKind): void {
    if (step === 0) return;
    this.excess = Math.min(LEAD_CEILING, this.excess + step);
    this.calls++;
    this.streak = step > 0 ? this.streak + 1 : 0;
    if (step > 0) this.failures++;
    if (kind === 'unknown-error') this.unknownErrors++;
  }

  /** An unknown error may be one caller's bad input, so those count only while no call succeeds. */
  credible(lead: number): number {
    const isUnbroken = this.streak === this.calls || this.streak >= DECISIVE_LEAD;
    return isUnbroken ? lead : lead - this.unknownErrors;
  }
}

/** Opens the circuit when failures outnumber successes by more than chance explains. */
export class SelfTuningTrip implements TripStrategy {
  private cusum: OrderedCusum | undefined = undefined;
  private trouble: Trouble | undefined = undefined;
  private calls = 0;
  private failures = 0;
  private answers = 0;
  private failureRate = 0;

  get usualFailureRate(): number {
    return Math.min(TOLERATED_FAILURE_RATE, this.failureRate);
  }

  begin(permit: Permit, now: number): void {
    permit.position = (this.cusum ??= new OrderedCusum()).begin(now);
  }

  record(permit: Permit, kind: CountedKind, window: Window, settings: CircuitSettings, now: number): Trip | undefined {
    const step = kind === 'success' ? -1 : kind === 'ignore' || permit.isRepeat ? 0 : 1;
    // Any result can complete a lead, by joining the failures that began before it to those that began after.
    const lead = (this.cusum ??= new OrderedCusum()).settle(permit.position, step);
    if (step < 0 && this.answers < KNOWN_ANSWERS) this.answers++;
    if (step <= 0 && this.trouble === undefined && lead < DECISIVE_LEAD) {
      if (step < 0) this.remember(1, 0);
      return undefined;
    }
    const trouble = (this.trouble ??= new Trouble(permit.startedAt));
    trouble.add(step, kind);
    if (trouble.excess > 0 || lead >= DECISIVE_LEAD) return this.judge(trouble, step, lead, window, settings, now);
    this.remember(trouble.calls, trouble.failures);
    return (this.trouble = undefined);
  }

  shrink(): void {
    if (this.cusum?.isBlank) this.cusum = undefined;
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
    trouble.isLasting ||= step > 0 && now - trouble.since >= LASTING_MS;
    const isShorter = trouble.isLasting && lead < DECISIVE_LEAD;
    const threshold = isShorter ? unlikelyLead(this.calls, this.failures, this.answers) : DECISIVE_LEAD;
    const isBusy = hasVolume(window, minimumCallsStated ? minimumCalls : 0, minimumCallsPerSecond, now);
    // Calls in flight can hide part of a lead, so a breach ends only when the order of arrival agrees.
    if (!isBusy || Math.max(lead, excess) < threshold) return (trouble.breachedSince = undefined);
    if (lead >= threshold) trouble.breachedSince ??= now;
    if (trouble.breachedSince === undefined) return undefined;
    if (sustainForMs > 0 && (step <= 0 || now - trouble.breachedSince < sustainForMs)) return undefined;
    return { rule: 'failureLead', value: lead >= threshold ? lead : excess, threshold };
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
}
