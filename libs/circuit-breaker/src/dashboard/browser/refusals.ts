import type { Refusals } from '../api.js';

/** Each completes "Calls were refused because…". */
const REASONS: Record<keyof Refusals, string> = {
  open: 'the circuit was open',
  'half-open': 'the circuit was waiting for a probe',
  'forced-open': 'the circuit was forced open',
  recovering: 'the circuit was still recovering',
  throttled: 'the throttle held them back',
  'bulkhead-full': 'the bulkhead was full',
  'rate-limited': 'the rate limit was reached',
  overloaded: 'this instance was overloaded',
};

/** The reasons for refusals in words, the commonest first. */
export function reasonsFor(refusals: Refusals): { reason: string; count: number }[] {
  return Object.entries(refusals)
    .map(([reason, count]) => ({ reason: REASONS[reason as keyof Refusals], count }))
    .sort((one, other) => other.count - one.count);
}
