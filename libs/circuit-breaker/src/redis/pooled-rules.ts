// A breaker's trip rules, applied to the counts of all the instances that have not opened.
import type { CircuitSettings, TripSettings } from '../config/settings.js';
import type { Counts } from './protocol.js';

/** With no stated rule, this many failures in a row across the fleet. 30% of errors does that once in 10^10 calls. */
const SELF_TUNING: TripSettings = { consecutiveFailures: 20 };

export type Rule = Exclude<keyof TripSettings, 'slowCallDuration'>;

const RATES = [
  ['failureRate', 'failures'],
  ['slowCallRate', 'slowCalls'],
  ['averageLatency', 'latencySumMs'],
] as const;

/** The rules toward which an instance's own counts point, however few they are. */
export function rulesSuffered(own: Counts, settings: CircuitSettings): Rule[] {
  const trip = rulesOf(settings);
  const rules: Rule[] = rulesOfRate([own], trip);
  if (trip.consecutiveFailures !== undefined && own.streak > 0) rules.push('consecutiveFailures');
  if (trip.failureCount !== undefined && own.failures > 0) rules.push('failureCount');
  return rules;
}

/** The rules that the counts reach together. */
export function rulesBroken(pool: readonly Counts[], settings: CircuitSettings): Rule[] {
  const trip = rulesOf(settings);
  const calls = sum(pool, 'calls');
  const hasVolume = calls >= settings.minimumCalls && sum(pool, 'perSecond') >= settings.minimumCallsPerSecond;
  if (settings.trip === 'self-tuning' && !hasVolume) return [];
  const rules: Rule[] = hasVolume ? rulesOfRate(pool, trip) : [];

  const succeededAt = Math.max(...pool.map((counts) => counts.succeededAt));
  const unbroken = pool.filter(({ streakAt }) => streakAt >= succeededAt);
  if (sum(unbroken, 'streak') >= (trip.consecutiveFailures ?? Infinity)) rules.push('consecutiveFailures');

  const failures = sum(pool, 'failures') * Math.min(1, roomInWindow(pool, settings) / calls);
  if (failures + 1e-9 >= (trip.failureCount ?? Infinity)) rules.push('failureCount');
  return rules;
}

function rulesOf({ trip }: CircuitSettings): TripSettings {
  return trip === 'self-tuning' ? SELF_TUNING : trip || {};
}

function rulesOfRate(pool: readonly Counts[], trip: TripSettings): Rule[] {
  const calls = sum(pool, 'calls');
  return RATES.filter(([rule, field]) => sum(pool, field) / calls >= (trip[rule] ?? Infinity)).map(([rule]) => rule);
}

/** How many calls one window over the whole fleet would hold: together, the instances' windows may hold more. */
function roomInWindow(pool: readonly Counts[], { window }: CircuitSettings): number {
  if ('calls' in window) return window.calls;
  return Math.max(window.holdCalls, (sum(pool, 'perSecond') * window.durationMs) / 1000);
}

function sum(pool: readonly Counts[], field: keyof Counts): number {
  return pool.reduce((total, counts) => total + counts[field], 0);
}
