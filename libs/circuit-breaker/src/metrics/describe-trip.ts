import type { Trip } from '../circuit/permit.js';

const percent = (share: number): string => `${Math.round(share * 100)}%`;
const milliseconds = (ms: number): string => `${Math.round(ms)} ms`;

const CAUSES: Record<string, (value: number, threshold: number) => string> = {
  failureLead: (value) => `failures outnumbered successes by ${value}`,
  consecutiveFailures: (value) => (value === 1 ? 'a call failed' : `${value} calls in a row failed`),
  failureCount: (value) => `${value} of the recent calls failed`,
  failureRate: (value) => `${percent(value)} of the recent calls failed`,
  slowCallRate: (value) => `${percent(value)} of the recent calls were slow`,
  averageLatency: (value) => `the recent calls took ${milliseconds(value)} on average`,
  silence: (value) => `calls were overdue, and none was answered for a further ${milliseconds(value)}`,
  queueing: (value) => `answers kept getting slower, up to ${milliseconds(value)}, which shows a growing queue`,
  recoveryFailures: (value) => `failures outnumbered successes by ${value} while traffic was returning`,
  recoveryFailureRate: (value) => `${percent(value)} of the calls failed while traffic was returning`,
  retryAfter: (value) => `the dependency asked to be left alone for ${milliseconds(value)}`,
  gauge: (value, threshold) => `a gauge read ${value}, and the limit is ${threshold}`,
  test: () => 'a test opened it',
};

/** Why a circuit opened, as a clause in plain words. */
export function describeTrip({ rule, value, threshold }: Trip): string {
  return CAUSES[rule]?.(value, threshold) ?? `the rule ${rule} reached ${value}, and the limit is ${threshold}`;
}
