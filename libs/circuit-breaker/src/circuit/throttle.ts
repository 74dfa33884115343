import type { ThrottleSettings } from '../config/settings.js';
import type { CountedKind } from './evidence/sample.js';
import { TimeWindow } from './window.js';

/** At least this share of calls goes through, or a dependency that came back would go unnoticed. */
const TRICKLE = 0.01;

/**
 * The client-side throttle of Google's SRE book. A call that was sent counts once it has settled, so a burst of calls
 * in flight does not look like a burst of calls that were not accepted.
 */
export class Throttle {
  /** Its failures are the requests that were not accepted, those refused here included. */
  private readonly requests: TimeWindow;

  constructor(private readonly settings: ThrottleSettings) {
    this.requests = new TimeWindow(settings.windowMs, 0);
  }

  admit(minimumCalls: number, now: number): boolean {
    this.requests.advance(now);
    const { calls, failures } = this.requests;
    const refusing = (calls - this.settings.k * (calls - failures)) / (calls + 1);
    if (calls < minimumCalls || refusing <= 0 || Math.random() >= Math.min(refusing, 1 - TRICKLE)) return true;
    this.requests.record(true, false, 0, now);
    return false;
  }

  record(kind: CountedKind, now: number): void {
    if (kind !== 'ignore') this.requests.record(kind !== 'success', false, 0, now);
  }
}
