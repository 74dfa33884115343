import type { Permit } from './permit.js';

/** An answer is late beyond twice a usual slow one plus this much. A short queue keeps a dependency busy. */
const ALLOWED_QUEUE_MS = 100;

/** A round has at least this many answers, from calls that began over at least this share of their latency. */
const ROUND_ANSWERS = 4;
const ROUND_SHARE = 1 / 8;
/** So many rounds in a row must each raise the lowest latency. */
const RISING_ROUNDS = 3;
/** Some answers come from a cache, so it takes several timely ones in a row to show that there is no queue. */
export const TIMELY_TO_END = 8;
/** The latency must grow by this share of the time that passes, as it does with a fifth more load than capacity. */
const SLOWEST_GROWTH = 0.2;

/**
 * The latency beyond which an answer has probably waited in a queue. It leaves most of the room before the timeout.
 * `unloadedMs` is what a slow answer is known to take with no queue, and replaces the usual latency if it is higher.
 */
export function lateMsOf({ baseline, timeoutMs }: Permit, unloadedMs = 0): number {
  const usualMs = Math.max(baseline!.usualMs, unloadedMs);
  return usualMs + Math.min(usualMs + ALLOWED_QUEUE_MS, Math.max(0, timeoutMs - usualMs) / 4);
}

/** What one round of answers showed. */
interface Round {
  /** When its last call began. */
  readonly at: number;
  readonly lowestMs: number;
  readonly inFlight: number;
}

/**
 * Notices a queue that keeps growing at the dependency: calls pile up, and the later one begins, the longer even the
 * fastest answer takes. Latency that is merely high is no queue. One instance follows one run of unusually slow answers.
 */
export class QueueDetector {
  /** Rounds in a row that were worse than the one before. */
  rises = 0;
  private timelyInARow = 0;
  /** When the call with the latest answer began, if that answer was late, and the latest call that timed out. */
  private lateCallAt = Infinity;
  private timedOutCallAt = -Infinity;
  private origin: Round;
  private previous: Round;
  private lowestMs = Infinity;
  private answers = 0;

  constructor({ startedAt, latencyMs }: Permit, inFlight: number) {
    this.origin = this.previous = { at: startedAt, lowestMs: latencyMs!, inFlight };
  }

  /** The latest answer was late, and a call that began after it has timed out, as when a queue outgrows the timeout. */
  get suggestsOverload(): boolean {
    return this.lateCallAt < this.timedOutCallAt;
  }

  noteTimeout({ startedAt }: Permit): void {
    this.timedOutCallAt = startedAt;
  }

  isEndedByTimelyAnswer(): boolean {
    this.lateCallAt = Infinity;
    return ++this.timelyInARow >= TIMELY_TO_END;
  }

  /** Notes a slow answer, and returns whether the lowest latency and the calls in flight have doubled in a steady rise. */
  record(permit: Permit, inFlight: number): boolean {
    this.timelyInARow = 0;
    const { previous } = this;
    const at = permit.startedAt;
    this.lateCallAt = permit.latencyMs! > lateMsOf(permit) ? at : Infinity;
    if (at <= previous.at) return false;
    const lowestMs = (this.lowestMs = Math.min(this.lowestMs, permit.latencyMs!));
    if (++this.answers < ROUND_ANSWERS || at - previous.at < ROUND_SHARE * lowestMs) return false;
    this.previous = { at, lowestMs, inFlight };
    this.lowestMs = Infinity;
    this.answers = 0;
    this.rises = lowestMs > previous.lowestMs ? this.rises + 1 : 0;
    if (this.rises === 0) this.origin = this.previous;
    const { origin } = this;
    const hasDoubled = lowestMs >= 2 * origin.lowestMs && inFlight >= 2 * origin.inFlight;
    const isSteep = lowestMs - origin.lowestMs >= SLOWEST_GROWTH * (at - origin.at);
    // The answers to a burst get slower too, but by then its queue is draining.
    const isGrowing = inFlight > previous.inFlight;
    return this.rises >= RISING_ROUNDS && hasDoubled && isSteep && isGrowing && lowestMs > lateMsOf(permit);
  }
}
