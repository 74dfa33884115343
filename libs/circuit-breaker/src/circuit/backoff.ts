import type { BackoffSettings } from '../config/settings.js';

/** The wait after `earlier` waits. Jitter only shortens it, so `maxMs` is a true limit. */
export function backoffMs({ initialMs, maxMs, factor, jitter }: BackoffSettings, earlier: number): number {
  if (initialMs === 0) return 0;
  return Math.min(maxMs, initialMs * factor ** earlier) * (1 - jitter * Math.random());
}
