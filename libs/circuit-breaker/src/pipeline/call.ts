import { AsyncResource, executionAsyncId } from 'node:async_hooks';
import { CallTimeoutError } from '../errors/errors.js';
import type { CallSettings } from '../config/settings.js';
import { unwatchAbort, watchAbort, type AbortWatcher } from './abort-watch.js';
import { allows, classifyError, type Judged } from '../classify/classify.js';
import type { FallbackPolicy, StoredAnswer } from '../fallback/fallback.js';
import { isTimeout, type Finding } from '../classify/recognise.js';
import { markSpent } from './spent-failures.js';
import type { Alarm } from '../timers/timers.js';
import { discard, sharesBody } from '../classify/unread-body.js';
import { Attempt } from './attempt.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { RetryReason } from '../metrics/events.js';
import { refuseAtCircuit } from './refusal.js';
import { Repeats } from './repeats.js';
import type { Invocation } from './invocation.js';

/**
 * One call through the pipeline: its fallback, its deadline and its attempts. Subclasses say how a Promise or a stream
 * is run and answered. It is an `AsyncResource` so that whatever wakes it can return to the caller's context.
 */
export abstract class Call extends AsyncResource implements Judged, AbortWatcher {
  readonly core: BreakerCore;
  readonly settings: CallSettings;
  isDone = false;
  /** A stream has given a value, so nothing can be repeated or replaced. */
  isCommitted = false;
  attempts = 0;
  /** The unfinished attempts, linked through `sibling`. */
  running: Attempt | undefined = undefined;
  repeats: Repeats | undefined = undefined;
  deadline: Alarm | undefined = undefined;
  private stored: StoredAnswer | undefined = undefined;

  constructor(readonly request: Invocation) {
    // Given as a number, the trigger spares Node from reading an options object.
    super('CircuitBreakerCall', executionAsyncId());
    this.core = request.config.core;
    this.settings = request.config.settings;
  }

  /** Starts the work. Its end goes to the attempt's `resolve`, `reject` or `complete`. */
  abstract run(attempt: Attempt): void;

  /** Gives the caller a result. */
  protected abstract answer(outcome: unknown, thrown: boolean): void;

  /** Gives the caller what a fallback returned, which may be yet to come. */
  protected abstract answerLater(
    result: unknown,
    failed: (error: unknown) => void,
    answered: (value: unknown) => void,
  ): void;

  get self(): unknown {
    return this.request.self;
  }

  report(source: string, error: unknown): void {
    this.core.runtime.report({ breaker: this.core.name }, source, error);
  }

  start(): void {
    const { request, settings } = this;
    const { signal, fallback } = request;
    if (signal !== undefined) {
      if (signal.aborted) return this.finish(signal.reason, true);
      watchAbort(signal, this);
    }
    if (fallback?.storeFor !== undefined) this.findStore(fallback);
    const now = performance.now();
    if (settings.retry !== undefined || settings.hedge !== undefined) this.core.budget.noteCall(now);
    if (settings.deadlineMs !== Infinity) this.deadline = this.sleep(settings.deadlineMs, now, () => this.expire());
    this.attempt(undefined, now);
  }

  attempt(reason: RetryReason | undefined, now: number): void {
    const attempt = new Attempt(this, ++this.attempts, now);
    attempt.sibling = this.running;
    this.running = attempt;
    if (this.admit(attempt, now, reason)) attempt.proceed(now);
  }

  /** Asks the circuit. If the answer is no, the attempt is over. */
  admit(attempt: Attempt, now: number, reason?: RetryReason): boolean {
    let isAdmitted: boolean;
    try {
      isAdmitted = attempt.enter(now);
    } catch (setupError) {
      attempt.withdraw(now);
      this.finish(setupError, true);
      return false;
    }
    if (reason !== undefined) {
      attempt.circuit.counts.add('retries');
      this.core.meter.retried(reason, attempt.number);
      attempt.circuit.emit({ type: 'retry', reason, attempt: attempt.number });
    }
    // A listener may have cancelled the call.
    if (attempt.phase === 'over') attempt.withdraw(now);
    else if (!isAdmitted) refuseAtCircuit(attempt, now);
    return attempt.phase !== 'over';
  }

  launched(attempt: Attempt, now: number): void {
    if (this.settings.hedge !== undefined) this.repeats ??= new Repeats(this, attempt.turn);
    this.repeats?.launched(attempt, now);
  }

  unlink(attempt: Attempt): void {
    if (this.running === attempt) this.running = attempt.sibling;
    else
      for (let at = this.running; at !== undefined; at = at.sibling)
        if (at.sibling === attempt) at.sibling = attempt.sibling;
  }

  attemptEnded(attempt: Attempt, finding: Finding, outcome: unknown, thrown: boolean, now: number): void {
    if (this.isDone) return discard(outcome);
    if (finding === 'success') {
      if (this.stored !== undefined && !thrown) this.remember(outcome);
    } else if (!this.isCommitted && finding !== 'ignore' && finding !== 'cancelled') {
      return this.attemptFailed(attempt, finding === 'refused', outcome, thrown, now);
    }
    this.finish(outcome, thrown);
  }

  /** The caller's signal fired. */
  cancel(reason: unknown): void {
    this.runInAsyncScope(() => {
      this.end(this.running !== undefined && isTimeout(reason) ? classifyError(this, reason) : 'cancelled', reason);
      this.answer(reason, true);
    });
  }

  /** The call has failed or was refused for good. */
  giveUp(circuit: CircuitEntry, outcome: unknown, thrown: boolean): void {
    const { fallback, self, args, signal } = this.request;
    if (fallback === undefined || !allows(this, fallback.when, outcome)) return this.finish(outcome, thrown);
    this.end('cancelled', undefined);
    circuit.counts.add('fallbacks');
    if (this.core.runtime.isObserved) circuit.emit({ type: 'fallback', error: outcome });
    if (signal?.aborted) {
      discard(outcome);
      return this.answer(signal.reason, true);
    }
    if (signal !== undefined) watchAbort(signal, this);
    const answered = (value: unknown): void => {
      if (!sharesBody(value, outcome)) discard(outcome);
    };
    // A fallback that throws the failing Response back has declined, and the caller gets it as a value after all.
    const failed = (error: unknown): void => {
      answered(error);
      this.answer(error, thrown || error !== outcome);
    };
    try {
      this.runInAsyncScope(() => this.answerLater(fallback.run(self, outcome, args, this.stored), failed, answered));
    } catch (error) {
      failed(error);
    }
  }

  /** Calls `wake` in the caller's context. */
  sleep(ms: number, now: number, wake: () => void): Alarm {
    return this.core.runtime.timers.set(ms, now, { wake: () => this.runInAsyncScope(wake) });
  }

  protected remember(value: unknown): void {
    try {
      this.stored?.save(value);
    } catch (error) {
      this.report('lastGood', error);
    }
  }

  /** `winner` has given a stream's first value. */
  protected commit(winner: Attempt, now: number): void {
    this.isCommitted = true;
    this.stopWaiting();
    for (let at = this.running; at !== undefined; at = at.sibling)
      if (at !== winner) at.stop('cancelled', undefined, now);
  }

  /** Lets go of everything, and stops the attempts that are left. */
  protected end(finding: Finding, reason: unknown, abort = true): void {
    this.isDone = true;
    this.stopWatching();
    this.stopWaiting();
    while (this.running !== undefined) this.running.stop(finding, reason, performance.now(), abort);
  }

  protected stopWatching(): void {
    if (this.request.signal !== undefined) unwatchAbort(this.request.signal, this);
  }

  private attemptFailed(attempt: Attempt, wasRefused: boolean, outcome: unknown, thrown: boolean, now: number): void {
    if (wasRefused && this.repeats === undefined) return this.giveUp(attempt.circuit, outcome, thrown);
    const repeats = (this.repeats ??= new Repeats(this, attempt.turn));
    this.runInAsyncScope(() => repeats.failed(attempt, wasRefused, outcome, thrown, now));
  }

  private findStore(fallback: FallbackPolicy): void {
    try {
      this.stored = fallback.storeFor!(this.request.self, this.request.args);
    } catch (error) {
      this.report('lastGood', error);
    }
  }

  private finish(outcome: unknown, thrown: boolean): void {
    // Most calls have nothing to let go of.
    if ((this.running ?? this.repeats ?? this.deadline ?? this.request.signal) === undefined) this.isDone = true;
    else this.end('cancelled', undefined);
    this.answer(outcome, thrown);
  }

  private stopWaiting(): void {
    this.deadline?.cancel();
    this.repeats?.stop();
  }

  private expire(): void {
    const error = new CallTimeoutError(this.core.name, this.settings.deadlineMs);
    const circuit = this.running?.circuit ?? this.core.root;
    const finding = classifyError(this, error);
    if (this.isDone) return;
    // An outer layer must not repeat what was repeated here, or what may not be.
    if (this.attempts > 1 || !this.settings.idempotent) markSpent(error, this.repeats?.firstTurn ?? this.running!.turn);
    this.end(finding, error);
    if (finding === 'timeout') this.giveUp(circuit, error, true);
    else this.answer(error, true);
  }
}
