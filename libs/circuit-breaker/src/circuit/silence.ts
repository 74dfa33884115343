import { MARGIN_MS } from './baseline.js';
import type { CountedKind, Permit, Trip } from './permit.js';

/** This many overdue calls with no answer since make a silence. One or two may just be slow. */
const OVERDUE_CALLS = 3;
/** Only so many of the calls since the last answer are looked at. */
const MOST_WATCHED = 16;

/** A silence is a hang after this long, or after the method's `hangMs` if that is longer. */
const HANG_MS = 3000;
/** The wait for it is counted in steps, so that a blocked event loop takes up one step and not all. */
const STEPS = 4;

/**
 * Notices that a dependency has stopped answering, with no timeout. During a silence new calls are held back, but for
 * a few that test it. Any answer ends it, and one that lasts opens the circuit.
 */
export class SilenceDetector {
  /** Set during a silence: the time between two calls of `step`. */
  stepMs: number | undefined = undefined;
  /** Calls offered since the last answer. */
  calls = 0;
  /** The first `watchedCount` entries began after the last answer, oldest first. Each is in flight, or ended overdue. */
  private readonly watched: Permit[] = [];
  private watchedCount = 0;
  private steps = 0;
  private mayTest = false;

  noteStart(permit: Permit): void {
    if (this.watchedCount < MOST_WATCHED && !permit.isRepeat) this.watched[this.watchedCount++] = permit;
  }

  noteAnswer(): void {
    this.watchedCount = this.calls = 0;
    this.stepMs = undefined;
  }

  /** A prompt error is an answer too, and a call that was given up early says nothing. */
  noteEnd(permit: Permit, kind: CountedKind, now: number): void {
    if (isOverdue(permit, now)) return;
    if (kind !== 'ignore' && kind !== 'timeout') return this.noteAnswer();
    const index = this.watched.indexOf(permit);
    if (index >= 0 && index < this.watchedCount) this.watched.copyWithin(index, index + 1, this.watchedCount--);
  }

  /** Lets go of the calls that are no longer watched. */
  shrink(): void {
    this.watched.length = this.watchedCount;
  }

  /** Whether a silence begins now. */
  begins(now: number): boolean {
    if (this.watchedCount < OVERDUE_CALLS || this.stepMs !== undefined) return false;
    // No call is overdue sooner than this, so a burst is not searched for each of its calls.
    return now - this.watched[OVERDUE_CALLS - 1]!.startedAt >= MARGIN_MS && this.beginIfOverdue(now);
  }

  private beginIfOverdue(now: number): boolean {
    let overdue = 0;
    let hangMs = 0;
    for (let index = 0; index < this.watchedCount; index++) {
      const permit = this.watched[index]!;
      if (!isOverdue(permit, now)) continue;
      overdue++;
      hangMs = Math.max(hangMs, hangMsOf(permit));
    }
    if (overdue < OVERDUE_CALLS) return false;
    this.stepMs = hangMs / STEPS;
    this.steps = 0;
    this.mayTest = true;
    return true;
  }

  /** Whether a call may be sent. */
  admit(): boolean {
    if (this.stepMs === undefined) return true;
    const { mayTest } = this;
    this.mayTest = false;
    return mayTest;
  }

  step(): Trip | undefined {
    this.mayTest = ++this.steps % 2 === 1;
    const silentMs = Math.round(this.steps * this.stepMs!);
    return this.steps < STEPS ? undefined : { rule: 'silence', value: silentMs, threshold: silentMs };
  }
}

function isOverdue({ latencyMs, startedAt, baseline }: Permit, now: number): boolean {
  return (latencyMs ?? now - startedAt) >= baseline!.overdueMs;
}

/** A user who has stated a timeout has said how long is too long. */
function hangMsOf({ baseline, timeoutMs }: Permit): number {
  return Math.max(HANG_MS, Math.min(baseline!.hangMs, timeoutMs));
}
