import { backoffMs } from '../circuit/backoff.js';
import { UNCOUNTED } from '../circuit/permit.js';
import { CallTimeoutError } from '../errors/errors.js';
import { allows } from '../classify/classify.js';
import { hintsOf, type FailureHints } from '../classify/failure-hints.js';
import { isAnySpent, isSpent, markSpent } from './spent-failures.js';
import type { Alarm } from '../timers/timers.js';
import { discard } from '../classify/unread-body.js';
import type { Attempt } from './attempt.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Call } from './call.js';
import type { BackingOff } from '../breaker/breaker-core.js';
import type { RetryReason } from '../metrics/events.js';
import { Scope } from './nesting.js';

interface Failure {
  readonly circuit: CircuitEntry;
  readonly outcome: unknown;
  readonly thrown: boolean;
}

/** What to do after a failure: another attempt, or give up and say whether an outer layer may still retry. */
type Decision = { readonly reason: RetryReason; readonly waitMs: number } | 'spent' | 'unspent';

/** Decides on a call's further attempts: retries, hedges and failovers. A call that needs none never has one. */
export class Repeats implements BackingOff {
  readonly tried = new Set<CircuitEntry>();
  /** A layer inside may have retried unseen, so calls inside the further attempts get no retries of their own. */
  retriesAlone = false;
  /** Kept unread until another attempt really starts, because the caller may yet get it. */
  private last: Failure | undefined = undefined;
  private alarm: Alarm | undefined = undefined;
  /** Failovers of a call that never left use up no attempts. */
  private freeAttempts = 0;
  private backoffs = 0;

  constructor(
    private readonly call: Call,
    readonly firstTurn: number,
  ) {}

  launched(attempt: Attempt, now: number): void {
    const { call } = this;
    const { hedge, idempotent } = call.settings;
    this.tried.add(attempt.circuit);
    this.stop();
    if (hedge !== undefined && idempotent && this.attemptsUsed < hedge.attempts) {
      this.alarm = call.sleep(hedge.afterMs, now, () => this.hedge(attempt.circuit));
    }
  }

  failed(attempt: Attempt, wasRefused: boolean, outcome: unknown, thrown: boolean, now: number): void {
    const { call } = this;
    const { circuit } = attempt;
    // The dependency's own failure tells the caller more than the refusal of its retry.
    if (!wasRefused || this.last === undefined) {
      this.dropLast();
      this.last = { circuit, outcome, thrown };
    }
    if (wasRefused) return call.running === undefined ? this.giveUp('spent') : undefined;

    this.tried.add(circuit);
    const target = circuit.id === undefined ? undefined : call.core.pool?.peek(circuit.id);
    const isPlain = call.settings.retry === undefined && call.settings.idempotent && call.core.pool === undefined;
    const hints = isPlain ? undefined : hintsOf(outcome);
    // A result that was too late to count keeps its old generation, and must prolong nothing.
    if (attempt.generation === UNCOUNTED) target?.heed(hints!, now);
    if (call.isDone || call.running !== undefined) return;

    const decision = hints === undefined ? 'unspent' : this.decide(attempt, outcome, hints, now);
    if (call.isDone) return;
    if (typeof decision === 'string') this.giveUp(decision);
    else this.schedule(decision.reason, decision.waitMs, now);
  }

  reconsider(now: number): void {
    if (!this.canRetry(this.last!.circuit, now)) this.call.runInAsyncScope(() => this.giveUp('spent'));
  }

  /** Cancels the next attempt, and releases the failure that was kept. */
  stop(): void {
    this.stopWaiting();
    this.dropLast();
  }

  private get attemptsUsed(): number {
    return this.call.attempts - this.freeAttempts;
  }

  private decide(attempt: Attempt, failure: unknown, hints: FailureHints, now: number): Decision {
    const { call } = this;
    const { retry, idempotent, budget } = call.settings;
    const canFailOver = this.canFailOver(now);
    if (hints.neverLeft && canFailOver) {
      this.freeAttempts++;
      return { reason: 'failover', waitMs: 0 };
    }
    if (!idempotent && !hints.neverLeft) return 'spent';
    if (retry === undefined || retry.attempts === 1 || !allows(call, retry.when, failure)) return 'unspent';
    if (this.attemptsUsed >= retry.attempts || !this.canRetry(attempt.circuit, now)) return 'spent';
    if (isSpent(failure, attempt.turn)) return 'spent';
    if (Scope.within(isRetryAround, call)) return 'unspent';
    // An inner layer's failure does not show when its error was replaced, or when our timeout came first.
    this.retriesAlone ||= isAnySpent(attempt.turn) || failure instanceof CallTimeoutError;
    // Moving to another instance adds no load to the one that failed, so it needs no wait and no budget.
    if (canFailOver) return { reason: 'failover', waitMs: 0 };

    const waitMs = Math.ceil(Math.max(backoffMs(retry, this.backoffs++), hints.retryAfterMs ?? 0));
    const isTooLate = (hints.retryAfterMs ?? 0) > retry.maxMs || now + waitMs >= (call.deadline?.dueAt ?? Infinity);
    return isTooLate || !call.core.budget.spend(budget, now) ? 'spent' : { reason: 'retry', waitMs };
  }

  private canFailOver(now: number): boolean {
    const { core, request } = this.call;
    if (core.pool === undefined || request.key !== undefined) return false;
    return core.pool.targets.some((target) => !this.tried.has(target) && !core.refusesAll(target, now));
  }

  private canRetry(circuit: CircuitEntry, now: number): boolean {
    const { core, request } = this.call;
    return !core.runtime.timers.isClosed && !core.refusesAll(request.key === undefined ? core.root : circuit, now);
  }

  private schedule(reason: RetryReason, waitMs: number, now: number): void {
    const { call } = this;
    const again = (): void => {
      this.stopWaiting();
      if (!call.isDone) call.attempt(reason, performance.now());
    };
    this.stopWaiting();
    // Never on this stack: a pool may have thousands of targets that each fail at once.
    if (waitMs === 0 || call.core.runtime.skipBackoff) return void Promise.resolve().then(again);
    this.alarm = call.sleep(waitMs, now, again);
    (call.core.backingOff ??= new Set()).add(this);
  }

  private hedge(circuit: CircuitEntry): void {
    const { call } = this;
    const now = performance.now();
    if (this.canRetry(circuit, now) && !call.isDone && call.core.budget.spend(call.settings.budget, now)) {
      call.attempt('hedge', now);
    }
  }

  private giveUp(decision: 'spent' | 'unspent'): void {
    const { circuit, outcome, thrown } = this.last!;
    this.last = undefined;
    if (decision === 'spent') markSpent(outcome, this.firstTurn);
    this.call.giveUp(circuit, outcome, thrown);
  }

  private stopWaiting(): void {
    this.alarm?.cancel();
    this.call.core.backingOff?.delete(this);
  }

  private dropLast(): void {
    discard(this.last?.outcome);
    this.last = undefined;
  }
}

function isRetryAround(attempt: Attempt, call: Call): boolean {
  return attempt.call !== call && attempt.call.repeats?.retriesAlone === true;
}
