import type { OutcomeKind } from '../../classify/outcome-kind.js';
import { LIMIT } from '../tuning.js';
import type { CallKind } from './call-kind.js';

/** What an outcome counts as in a circuit. */
export type CountedKind = Extract<OutcomeKind, 'success' | 'failure' | 'timeout' | 'unknown-error' | 'ignore'>;

/** What one attempt has shown. Times are monotonic milliseconds. */
export interface Sample {
  readonly kind: CallKind;
  readonly startedAt: number;
  readonly latencyMs: number;
  /** `Infinity` if no timeout was sure to end the attempt. */
  readonly limitMs: number;
  /** The calls that were in flight when it started. */
  readonly inFlight: number;
  readonly outcome: CountedKind;
  /** The work ran to its end, and was not cancelled or refused. */
  readonly hasFinished: boolean;
  /** A later attempt of a call that this circuit has seen before, and so no independent evidence. */
  readonly isRepeat: boolean;
}

export function isFailure(outcome: CountedKind): boolean {
  return outcome !== 'success' && outcome !== 'ignore';
}

/** The latency beyond which an answer has probably waited in a queue, and the next may miss its time limit. */
export function lateMsOf({ latency: { usualMs } }: CallKind, limitMs: number): number {
  return usualMs < limitMs ? usualMs + (limitMs - usualMs) * LIMIT.lateShare : Infinity;
}

/** A queue makes every answer late. The more calls are in flight, the longer are the runs that chance makes. */
export function isQueue(lateInARow: number, inFlight: number): boolean {
  return lateInARow >= LIMIT.congestion + Math.floor(Math.sqrt(inFlight) / 2);
}
