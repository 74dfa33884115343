import type { CircuitSettings, TripSettings } from '../../config/settings.js';
import { hasVolume, type TripStrategy } from './trip-strategy.js';
import type { Result, Permit, Trip } from '../permit.js';
import type { Window } from '../window.js';

type Rule = Exclude<keyof TripSettings, 'slowCallDuration'>;

/** The trip rules that a user stated, kept to the letter. */
export class StatedRules implements TripStrategy {
  private streak = 0;
  private breachedSince: Map<Rule, number> | undefined = undefined;

  begin(): void {}

  record(_ticket: Permit, result: Result, window: Window, settings: CircuitSettings, now: number): Trip | undefined {
    if (result === 'ignore') return undefined;
    this.streak = result === 'success' ? 0 : this.streak + 1;
    return this.checkAll(window, settings, now);
  }

  lapse(window: Window, settings: CircuitSettings, now: number): void {
    if (!this.breachedSince?.size) return;
    window.advance(now);
    // With no limit to the wait, every rule is looked at and none opens the circuit.
    this.checkAll(window, { ...settings, sustainForMs: Infinity }, now);
  }

  restart(): void {
    this.streak = 0;
    this.breachedSince = undefined;
  }

  private checkAll(window: Window, settings: CircuitSettings, now: number): Trip | undefined {
    const { trip, sustainForMs } = settings;
    if (typeof trip !== 'object') return undefined;
    // NaN reaches no threshold.
    const calls = hasVolume(window, settings.minimumCalls, settings.minimumCallsPerSecond, now) ? window.calls : NaN;
    return (
      this.check('consecutiveFailures', this.streak, trip.consecutiveFailures, sustainForMs, now) ??
      this.check('failureCount', window.failures, trip.failureCount, sustainForMs, now) ??
      this.check('failureRate', window.failures / calls, trip.failureRate, sustainForMs, now) ??
      this.check('slowCallRate', window.slowCalls / calls, trip.slowCallRate, sustainForMs, now) ??
      this.check('averageLatency', window.latencySumMs / calls, trip.averageLatency, sustainForMs, now)
    );
  }

  private check(
    rule: Rule,
    value: number,
    threshold: number | undefined,
    sustainForMs: number,
    now: number,
  ): Trip | undefined {
    if (threshold === undefined) return undefined;
    if (!(value >= threshold)) {
      this.breachedSince?.delete(rule);
      return undefined;
    }
    const since = this.breachedSince?.get(rule) ?? now;
    if (now - since >= sustainForMs) return { rule, value, threshold };
    (this.breachedSince ??= new Map()).set(rule, since);
    return undefined;
  }
}
