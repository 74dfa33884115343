import { isAnswer, type OutcomeKind } from '../classify/outcome-kind.js';
import { Baseline, MARGIN_MS, UNKNOWN_MS } from './baseline.js';
import type { CountedKind, Permit } from './permit.js';
import { QueueDetector } from './queue-detector.js';
import { SilenceDetector } from './silence.js';
import { VainWaits } from './vain-waits.js';

/** Follows how long a circuit's calls are out, to tell a hang or a growing queue from answers that are merely slow. */
export class AnswerWatch {
  readonly silence = new SilenceDetector();
  /** Calls that wait for their answer. Unlike a breaker's count, it leaves out streams that are flowing. */
  inFlight = 0;
  /** When the latest answer or error arrived. */
  heardAt = -Infinity;
  private started = 0;
  private startedAt = 0;
  /** Most circuits serve one method, and need no map. */
  private first: Baseline | undefined = undefined;
  private others: Map<string, Baseline> | undefined = undefined;
  /** One for each method whose answers are slower than usual. */
  private queues: Map<Baseline, QueueDetector> | undefined = undefined;
  private vainWaits: VainWaits | undefined = undefined;

  /** The usual mean latency over all methods. */
  get meanMs(): number {
    const baselines = this.first === undefined ? [] : [this.first, ...(this.others?.values() ?? [])];
    const answers = baselines.reduce((sum, each) => sum + each.answers, 0);
    const sumMs = baselines.reduce((sum, each) => sum + each.answers * Math.min(each.meanMs, each.usualMs), 0);
    return sumMs / (answers || 1);
  }

  /** Whether the late answers of some method have given way to timeouts. */
  get suggestsOverload(): boolean {
    return [...(this.queues?.values() ?? [])].some((queue) => queue.suggestsOverload);
  }

  baselineOf(method: string): Baseline {
    const first = (this.first ??= new Baseline(method));
    if (first.method === method) return first;
    let baseline = this.others?.get(method);
    if (baseline === undefined) (this.others ??= new Map()).set(method, (baseline = new Baseline(method)));
    return baseline;
  }

  noteStart(permit: Permit, isWatched: boolean, now: number): void {
    permit.baseline = this.baselineOf(permit.method);
    permit.isEarly = permit.baseline.noteStart();
    permit.number = ++this.started;
    permit.inFlightBefore = this.inFlight++;
    this.startedAt = now;
    if (isWatched) this.silence.noteStart(permit);
  }

  /** An attempt has ended, or its stream has given a first value. */
  noteEnd(permit: Permit, kind: OutcomeKind, counted: CountedKind, isUsual: boolean, now: number): void {
    if (permit.isEarly) permit.baseline!.noteEarlyEnd();
    this.inFlight--;
    if (isAnswer(kind)) return this.noteAnswer(permit, permit.latencyMs!, isUsual, now);
    this.silence.noteEnd(permit, counted, now);
    if (counted === 'timeout') this.queues?.get(permit.baseline!)?.noteTimeout(permit);
    if (counted === 'failure' || counted === 'unknown-error') this.forgetVainWaits(now);
  }

  noteAnswer({ baseline }: Permit, latencyMs: number, isUsual: boolean, now: number): void {
    baseline!.noteAnswer(latencyMs, isUsual && !this.queues?.get(baseline!)?.rises, now);
    this.silence.noteAnswer();
    this.forgetVainWaits(now);
  }

  /** Whether this answer shows a queue that keeps growing. */
  isQueueGrowing(permit: Permit): boolean {
    const baseline = permit.baseline!;
    let queue = this.queues?.get(baseline);
    if (baseline.isTrusted && permit.latencyMs! > baseline.usualMs + MARGIN_MS) {
      if (queue === undefined)
        (this.queues ??= new Map()).set(baseline, (queue = new QueueDetector(permit, this.inFlight)));
      return queue.record(permit, this.inFlight);
    }
    if (queue?.isEndedByTimelyAnswer()) this.queues!.delete(baseline);
    if (this.queues?.size === 0) this.queues = undefined;
    return false;
  }

  /**
   * Whether a call that has been out for far too long shows that the dependency hangs: calls still come and most of
   * them pile up too, or nothing has answered for a minute. Otherwise it is a long poll, or was lost in a blip.
   */
  showsHang(permit: Permit, waitedMs: number, now: number): boolean {
    const areCallsComing = now - this.startedAt < waitedMs / 2;
    const arePilingUp = 2 * (this.inFlight - 1 - permit.inFlightBefore) >= this.started - permit.number;
    return (areCallsComing && arePilingUp) || (waitedMs >= UNKNOWN_MS && this.heardAt <= permit.startedAt);
  }

  /** Whether a call that its caller gave up shows a hang: callers have now waited `limitMs` in all, with no answer. */
  isGivenUpOnHang(permit: Permit, limitMs: number, now: number): boolean {
    if (limitMs === Infinity || now - permit.startedAt < permit.baseline!.meanMs) return false;
    return (this.vainWaits ??= new VainWaits(this.heardAt)).add(permit.startedAt, now) >= limitMs;
  }

  /** The circuit's state has changed, so what was suspected no longer counts. */
  restart(isClosed: boolean, now: number): void {
    this.silence.noteAnswer();
    this.queues = undefined;
    if (isClosed) this.forgetVainWaits(now);
  }

  private forgetVainWaits(now: number): void {
    this.vainWaits = undefined;
    this.heardAt = now;
  }
}
