import type { Trip } from '../circuit/permit.js';

const percent = (share: number): string => `${Math.round(share * 100)}%`;
const duration = (ms: number): string => (ms < 999.5 ? `${Math.round(ms)} ms` : `${Math.round(ms / 100) / 10} s`);

const CAUSES: Record<string, (value: number, threshold: number) => string> = {
  failureLead: (value) => `in the latest calls, failures outnumbered successes by ${value}`,
  consecutiveFailures: (value) => (value === 1 ? 'a call failed' : `${value} calls in a row failed`),
  failureCount: (value) => `${value} of the recent calls failed`,
  failureRate: (value) => `${percent(value)} of the recent calls failed`,
  slowCallRate: (value) => `${percent(value)} of the recent calls were slow`,
  averageLatency: (value) => `the recent calls took ${duration(value)} on average`,
  silence: (value) => `calls have waited for up to ${duration(value)} with no answer`,
  queueing: (value) => `answers kept getting slower, up to ${duration(value)}, which shows a growing queue`,
  recoveryFailures: (value) => `failures outnumbered successes by ${value} while traffic was returning`,
  recoveryFailureRate: (value) => `${percent(value)} of the calls failed while traffic was returning`,
  retryAfter: (value) => `the dependency asked to be left alone for ${duration(value)}`,
  gauge: (value, threshold) => `a gauge read ${value}, and the limit is ${threshold}`,
  fleet: (value) => `${value === 1 ? 'another instance has' : `${value} instances have`} opened this circuit`,
  test: () => 'a test opened it',
};

/** Why a circuit opened, as a clause in plain words. `window` is its window at that moment, if that is known. */
export function describeTrip({ rule, value, threshold }: Trip, window = { calls: 0, failures: 0 }): string {
  const { calls, failures } = window;
  // A busy circuit's window is mostly the good calls from before the trouble, and its counts would mislead.
  const isTelling = rule === 'failureLead' ? 2 * failures > calls : rule === 'failureRate' || rule === 'failureCount';
  if (isTelling && failures > 1) return `${failures} of the last ${calls} calls failed`;
  return CAUSES[rule]?.(value, threshold) ?? `the rule ${rule} reached ${value}, and the limit is ${threshold}`;
}
