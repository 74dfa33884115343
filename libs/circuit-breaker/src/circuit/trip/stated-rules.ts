import type { CircuitSettings } from '../../config/settings.js';
import type { Sample } from '../evidence/sample.js';
import type { Trip } from '../permit.js';
import type { Window } from '../window.js';
import { breachedRules } from './rules.js';
import { hasVolume, type TripStrategy } from './trip-strategy.js';

/** The trip rules that a user stated, kept to the letter. */
export class StatedRules implements TripStrategy {
  readonly usualFailureRate = 0;
  private streak = 0;
  /** For `sustainFor`: since when each rule has been breached. */
  private breachedSince: Map<string, number> | undefined = undefined;

  get isCalm(): boolean {
    return this.streak === 0;
  }

  record({ outcome }: Sample, _lead: number, window: Window, settings: CircuitSettings, now: number): Trip | undefined {
    if (outcome === 'ignore') return undefined;
    this.streak = outcome === 'success' ? 0 : this.streak + 1;
    const breaches = this.findBreaches(window, settings, now);
    if (breaches.length === 0) return undefined;
    return breaches.find(({ rule }) => now - this.breachedSince!.get(rule)! >= settings.sustainForMs);
  }

  lapse(window: Window, settings: CircuitSettings, now: number): void {
    if (this.breachedSince === undefined) return;
    window.advance(now);
    this.findBreaches(window, settings, now);
  }

  private findBreaches(window: Window, settings: CircuitSettings, now: number): Trip[] {
    if (typeof settings.trip !== 'object') return [];
    const { calls, failures, slowCalls, latencySumMs } = window;
    const breaches = breachedRules(settings.trip, {
      streak: this.streak,
      calls,
      failures,
      slowCalls,
      latencySumMs,
      hasVolume: hasVolume(window, settings.minimumCalls, settings.minimumCallsPerSecond, now),
    });
    const before = this.breachedSince;
    this.breachedSince =
      breaches.length === 0 ? undefined : new Map(breaches.map(({ rule }) => [rule, before?.get(rule) ?? now]));
    return breaches;
  }
}
