import type { NoticedQueue } from '../outage.js';
import type { Permit } from '../permit.js';
import { TIMELY_TO_END } from '../queue-detector.js';

/** The latency after the cut is judged from at least this many answers. */
const FEWEST_ANSWERS = 3;
/** A cut has helped if the latency falls below this share of what it was. */
export const HELPFUL_SHARE = 0.7;
/** Latency is noisy, so the share must miss that mark by this much, divided by the number of answers. */
const EVIDENCE = 2.5;
/** With no clear result after this many round trips, the queue is taken to be real. */
const MOST_ROUND_TRIPS = 10;

class Mean {
  count = 0;
  ms = 0;

  add(ms: number): void {
    this.ms += (ms - this.ms) / ++this.count;
  }
}

/**
 * A latency that climbs by itself looks like a growing queue until the load is cut. This compares the calls that began
 * behind the pile of earlier ones with those that began once it had shrunk to a third.
 */
export class QueueCheck {
  private readonly before = new Mean();
  private readonly after = new Mean();
  private timelyInARow = 0;

  constructor(
    private readonly queue: NoticedQueue,
    private readonly cutAt: number,
  ) {
    this.before.add(queue.latencyMs);
  }

  /** The calls that may be in flight however low the limit is, so that the answers it needs come in one round trip. */
  get slots(): number {
    return Math.min(FEWEST_ANSWERS, this.smallPile);
  }

  /** Notes an answer. Returns whether the load causes the latency, or `undefined` while it is too early to say. */
  isLoadTheCause({ latencyMs, startedAt, inFlightBefore }: Permit, isLate: boolean): boolean | undefined {
    const { queue, before, after } = this;
    if (isLate) (inFlightBefore > this.smallPile ? before : after).add(latencyMs!);
    const sinceCutMs = startedAt - this.cutAt;
    // Until the slow answers are due, only those from a cache can arrive.
    this.timelyInARow = isLate || sinceCutMs < queue.latencyMs ? 0 : this.timelyInARow + 1;
    if (this.timelyInARow >= TIMELY_TO_END || sinceCutMs > MOST_ROUND_TRIPS * before.ms) return true;
    if (after.count < FEWEST_ANSWERS) return undefined;
    const margin = after.ms / before.ms - HELPFUL_SHARE;
    return Math.abs(margin) * after.count >= EVIDENCE ? margin < 0 : undefined;
  }

  private get smallPile(): number {
    return this.queue.inFlight / 3;
  }
}
