import type { StepSettings } from '../../config/settings.js';
import { Credit } from '../credit.js';
import type { Admission, Recovery } from './recovery.js';
import type { CountedKind, Permit, Trip } from '../permit.js';

/** A step is bad when at least this share of its calls failed. */
const BAD_SHARE = 0.5;

/** One failure alone reopens nothing, and this many need not wait for the end of the step. */
const FAILURES_AT_END = 2;
const FAILURES_AT_ONCE = 10;

/** Admits the stated shares in turn. A step ends once its time is up and most of its calls have succeeded. */
export class SteppedRecovery implements Recovery {
  private step = 0;
  private successes = 0;
  private ignored = 0;
  private failures = 0;
  private readonly credit = new Credit(1);

  constructor(
    private readonly settings: StepSettings,
    private stepStartedAt: number,
  ) {}

  admit(_ticket: Permit, now: number): boolean {
    return this.credit.take(this.shareAt(now));
  }

  record(permit: Permit, kind: CountedKind, now: number): Trip | undefined {
    if (kind === 'ignore' && permit.hasFinished) this.ignored++;
    if (kind === 'ignore' || (permit.isRepeat && kind !== 'success')) return undefined;
    if (kind === 'success') {
      this.successes++;
      return undefined;
    }
    const value = ++this.failures / (this.failures + this.successes);
    const enough = this.isTimeUp(now) ? FAILURES_AT_END : FAILURES_AT_ONCE;
    if (this.failures < enough || value < BAD_SHARE) return undefined;
    return { rule: 'recoveryFailureRate', value, threshold: BAD_SHARE };
  }

  isOver(now: number): boolean {
    this.advance(now);
    return this.step >= this.settings.steps.length;
  }

  admission(now: number): Admission {
    return { share: this.shareAt(now) };
  }

  private shareAt(now: number): number {
    this.advance(now);
    return this.settings.steps[this.step] ?? 1;
  }

  private advance(now: number): void {
    const isGood = this.successes > this.failures || (this.failures === 0 && this.ignored > 0);
    if (!this.isTimeUp(now) || !isGood) return;
    this.step++;
    this.stepStartedAt = now;
    this.successes = this.failures = this.ignored = 0;
  }

  private isTimeUp(now: number): boolean {
    return now - this.stepStartedAt >= this.settings.stepForMs;
  }
}
