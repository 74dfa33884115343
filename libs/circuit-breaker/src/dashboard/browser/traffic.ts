import type { Traffic } from '../api.js';
import { percent } from './format.js';

export function attempts({ successes, failures, rejected, ignored }: Traffic): number {
  return successes + failures + rejected + ignored;
}

export function shareOf(traffic: Traffic, outcome: keyof Traffic): string {
  return percent(traffic[outcome] / (attempts(traffic) || 1));
}
