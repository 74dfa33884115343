// Adds up the counts of the instances that have not tripped, and applies a breaker's trip rules to the sums.
import { sumBy } from 'es-toolkit';
import { TRIP } from '../circuit/tuning.js';
import { breachedRules, type Measures } from '../circuit/trip/rules.js';
import type { CircuitSettings, TripSettings } from '../config/settings.js';
import { TICK_MS, type Counts } from './protocol.js';

/**
 * The self-tuning trip needs the order of calls, which a fleet does not know. So the fleet waits for a streak that the
 * tolerated failure rate produces once in 10^10 calls. That is 20 failures in a row.
 */
const SELF_TUNING_STREAK = Math.ceil(-10 / Math.log10(TRIP.toleratedRate));

/** Thresholds trip at equality, so scaling must not leave a count just below one. */
const ROUNDING_ERROR = 1e-9;

/** The rules that an instance's own counts point toward, however few its calls. One failure is enough for a count. */
export function suspectedRules(own: Counts, settings: CircuitSettings): string[] {
  const trip = tripOf(settings);
  const lowered = {
    ...trip,
    consecutiveFailures: trip.consecutiveFailures && 1,
    failureCount: trip.failureCount && 1,
  };
  return namesOfBreached(lowered, { ...own, hasVolume: true });
}

/** The rules that the counts breach together. */
export function pooledBreaches(pooled: readonly Counts[], settings: CircuitSettings): string[] {
  const sum = (field: keyof Counts): number => sumBy(pooled, (counts) => counts[field]);
  const hasVolume = sum('calls') >= settings.minimumCalls && sum('perSecond') >= settings.minimumCallsPerSecond;
  if (settings.trip === 'self-tuning' && !hasVolume) return [];

  const lastSuccessAt = Math.max(...pooled.map(({ succeededAt }) => succeededAt));
  // Together the instances' windows may hold more calls than one window would, so the sums are scaled down to one.
  const calls = Math.min(sum('calls'), windowCapacity(settings, sum('perSecond')));
  const scaled = (field: keyof Counts): number => (sum(field) * calls) / sum('calls');
  return namesOfBreached(tripOf(settings), {
    streak: sumBy(pooled, ({ streak, streakAt }) => (streakAt >= lastSuccessAt ? streak : 0)),
    calls,
    failures: scaled('failures') + ROUNDING_ERROR,
    slowCalls: scaled('slowCalls') + ROUNDING_ERROR,
    latencySumMs: scaled('latencySumMs'),
    hasVolume,
  });
}

/**
 * How long a pooled breach must last before it counts. Errors that nobody recognises may be one caller's bad input, so
 * the self-tuning streak waits until every instance has had the time to report a success that would end it.
 */
export function pooledSustainMs({ trip, sustainForMs }: CircuitSettings): number {
  return trip === 'self-tuning' ? Math.max(sustainForMs, 3 * TICK_MS) : sustainForMs;
}

function namesOfBreached(trip: TripSettings, measures: Measures): string[] {
  return breachedRules(trip, measures).map(({ rule }) => rule);
}

function tripOf({ trip }: CircuitSettings): TripSettings {
  return trip === 'self-tuning' ? { consecutiveFailures: SELF_TUNING_STREAK } : trip || {};
}

function windowCapacity({ window }: CircuitSettings, callsPerSecond: number): number {
  if ('calls' in window) return window.calls;
  return Math.max(window.holdCalls, (callsPerSecond * window.durationMs) / 1000);
}
