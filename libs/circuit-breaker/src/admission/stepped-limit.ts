import type { Sample } from '../circuit/evidence/sample.js';
import type { Admission, Limit } from '../circuit/limit.js';
import type { Decision, Permit, Trip } from '../circuit/permit.js';
import type { StepSettings } from '../config/settings.js';
import { Credit } from './credit.js';

/** A step is bad when at least this share of its calls failed. */
const BAD_SHARE = 0.5;

/** One failure alone reopens nothing, and this many need not wait for the end of the step. */
const FAILURES_AT_END = 2;
const FAILURES_AT_ONCE = 10;

/** Admits the stated shares in turn. A step ends once its time is up and most of its calls have succeeded. */
export class SteppedLimit implements Limit {
  private step = 0;
  private successes = 0;
  private ignored = 0;
  private failures = 0;
  private readonly credit = new Credit(1);

  constructor(
    private readonly settings: StepSettings,
    private stepStartedAt: number,
  ) {}

  admit(_permit: Permit, now: number): Decision {
    return this.credit.take(this.shareAt(now)) ? 'pass' : 'refuse';
  }

  onSample({ outcome, hasFinished, isRepeat }: Sample, isOwn: boolean, now: number): Trip | undefined {
    if (!isOwn) return undefined;
    if (outcome === 'ignore' && hasFinished) this.ignored++;
    if (outcome === 'ignore' || (isRepeat && outcome !== 'success')) return undefined;
    if (outcome === 'success') {
      this.successes++;
      return undefined;
    }
    const value = ++this.failures / (this.failures + this.successes);
    const enough = this.isTimeUp(now) ? FAILURES_AT_END : FAILURES_AT_ONCE;
    if (this.failures < enough || value < BAD_SHARE) return undefined;
    return { rule: 'recoveryFailureRate', value, threshold: BAD_SHARE };
  }

  isSettled(now: number): boolean {
    this.advance(now);
    return this.step >= this.settings.steps.length;
  }

  current(now: number): Admission {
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
