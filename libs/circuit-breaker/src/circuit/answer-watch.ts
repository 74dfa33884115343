import { isAnswer, type OutcomeKind } from '../classify/outcome-kind.js';
import { Baseline, MARGIN_MS } from './baseline.js';
import type { CountedKind, Permit } from './permit.js';
import { QueueDetector } from './queue-detector.js';
import { SilenceDetector } from './silence.js';
import { VainWaits } from './vain-waits.js';

/** Follows how long a circuit's calls are out, to tell a hang or a growing queue from answers that are merely slow. */
export class AnswerWatch {
  readonly silence = new SilenceDetector();
  /** Most circuits serve one method, and need no map. */
  private first: Baseline | undefined = undefined;
  private others: Map<string, Baseline> | undefined = undefined;
  private queue: QueueDetector | undefined = undefined;
  private vainWaits: VainWaits | undefined = undefined;
  /** Calls that wait for their answer. Unlike a breaker's count, it leaves out streams that are flowing. */
  inFlight = 0;
  private heardAt = -Infinity;

  /** The mean latency over all methods. */
  get meanMs(): number {
    const baselines = this.first === undefined ? [] : [this.first, ...(this.others?.values() ?? [])];
    const answers = baselines.reduce((sum, each) => sum + each.answers, 0);
    return (
      baselines.reduce((sum, each) => sum + each.answers * Math.min(each.meanMs, each.usualMs), 0) / (answers || 1)
    );
  }

  /** The latest answer was slower than usual. */
  get isSlow(): boolean {
    return this.queue !== undefined;
  }

  baselineOf(method: string): Baseline {
    const first = (this.first ??= new Baseline(method));
    if (first.method === method) return first;
    let baseline = this.others?.get(method);
    if (baseline === undefined) (this.others ??= new Map()).set(method, (baseline = new Baseline(method)));
    return baseline;
  }

  noteStart(permit: Permit, isWatched: boolean): void {
    permit.baseline = this.baselineOf(permit.method);
    permit.baseline.noteStart();
    this.inFlight++;
    if (isWatched) this.silence.noteStart(permit);
  }

  /** An attempt has ended, or its stream has given a first value. */
  noteEnd(permit: Permit, kind: OutcomeKind, counted: CountedKind, isUsual: boolean, now: number): void {
    permit.baseline!.noteEnd();
    this.inFlight--;
    if (isAnswer(kind)) return this.noteAnswer(permit, permit.latencyMs!, isUsual, now);
    this.silence.noteEnd(permit, counted, now);
    if (counted === 'failure' || counted === 'unknown-error') this.forgetVainWaits(now);
  }

  noteAnswer(permit: Permit, latencyMs: number, isUsual: boolean, now: number): void {
    permit.baseline!.noteAnswer(latencyMs, isUsual && !this.queue?.rises, now);
    this.silence.noteAnswer();
    this.forgetVainWaits(now);
  }

  /** Whether this answer shows a queue that keeps growing. */
  isQueueGrowing(permit: Permit): boolean {
    if (!permit.baseline!.isTrusted || permit.latencyMs! <= permit.baseline!.usualMs + MARGIN_MS) {
      this.queue = undefined;
      return false;
    }
    return (this.queue ??= new QueueDetector(permit, this.inFlight)).record(permit, this.inFlight);
  }

  /** Whether a call that its caller gave up shows a hang: callers have now waited `limitMs` in all, with no answer. */
  isGivenUpOnHang(permit: Permit, limitMs: number, now: number): boolean {
    if (limitMs === Infinity || now - permit.startedAt < permit.baseline!.meanMs) return false;
    return (this.vainWaits ??= new VainWaits(this.heardAt)).add(permit.startedAt, now) >= limitMs;
  }

  /** The circuit's state has changed, so what was suspected no longer counts. */
  restart(isClosed: boolean, now: number): void {
    this.silence.noteAnswer();
    this.queue = undefined;
    if (isClosed) this.forgetVainWaits(now);
  }

  private forgetVainWaits(now: number): void {
    this.vainWaits = undefined;
    this.heardAt = now;
  }
}
