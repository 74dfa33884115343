import type { TripSettings } from '../../config/settings.js';
import type { Trip } from '../permit.js';

/** What the stated rules look at, for one circuit or summed over a fleet. */
export interface Measures {
  /** Failures in a row. */
  readonly streak: number;
  readonly calls: number;
  readonly failures: number;
  readonly slowCalls: number;
  readonly latencySumMs: number;
  /** Whether there is enough traffic for a rate or an average to mean something. */
  readonly hasVolume: boolean;
}

export type Rule = Exclude<keyof TripSettings, 'slowCallDuration'>;

/** What each rule measures. NaN reaches no threshold. */
const RULES = Object.entries<(measures: Measures) => number>({
  consecutiveFailures: ({ streak }) => streak,
  failureCount: ({ failures }) => failures,
  failureRate: ({ failures, calls, hasVolume }) => (hasVolume ? failures / calls : NaN),
  slowCallRate: ({ slowCalls, calls, hasVolume }) => (hasVolume ? slowCalls / calls : NaN),
  averageLatency: ({ latencySumMs, calls, hasVolume }) => (hasVolume ? latencySumMs / calls : NaN),
}) as [Rule, (measures: Measures) => number][];

/** Every stated rule whose threshold is reached. */
export function breachedRules(trip: TripSettings, measures: Measures): Trip[] {
  const breached: Trip[] = [];
  for (const [rule, measure] of RULES) {
    const threshold = trip[rule];
    if (threshold !== undefined && measure(measures) >= threshold) {
      breached.push({ rule, value: measure(measures), threshold });
    }
  }
  return breached;
}

/** The first stated rule whose threshold is reached. */
export function breachedRule(trip: TripSettings, measures: Measures): Trip | undefined {
  return breachedRules(trip, measures)[0];
}
