import { backoffMs } from '../circuit/backoff.js';
import { hintsOf } from '../classify/failure-hints.js';
import type { RetryReason } from '../metrics/events.js';
import type { Call } from './call.js';
import type { Outcome } from './outcome.js';
import { hasUntriedTarget, isCircuitShut, nextCircuitOf } from './repeating.js';

/** A call that waits out an outage pauses at least this long between attempts, whatever `retry.delay` says. */
const OUTAGE_PAUSE_MS = 100;

/** The next attempt, and the wait before it. */
export interface RetryPlan {
  readonly reason: RetryReason;
  readonly waitMs: number;
  /** The call is waiting out an outage that has not opened the circuit, as when too few calls are made for that. */
  readonly isFree?: boolean;
}

/** Decides whether one call has another attempt left, and how long it waits first. */
export class RetryPlanner {
  private backoffs = 0;
  /** Attempts that failed in an outage which the call is waiting out. They do not count toward `retry.attempts`. */
  private freeAttempts = 0;

  constructor(
    private readonly call: Call,
    /** The circuit's successes when the call began, and then when it last failed. */
    private successesSeen: number,
  ) {}

  /** `undefined` means that the call gives up. */
  plan(failure: Outcome): RetryPlan | undefined {
    const { call } = this;
    const { core, settings, waitsUntil } = call;
    const [retry, attempts] = [settings.retry!, call.history!.count];
    const now = performance.now();
    const { retryAfterMs = 0 } = hintsOf(failure.value);
    const isPatient = now < waitsUntil;
    const isFree = isPatient && this.isInOutage(failure, now);
    if (isFree) this.freeAttempts++;
    if (attempts - this.freeAttempts >= retry.attempts || retryAfterMs === Infinity) return undefined;
    // Moving to another instance adds no load to the one that failed, so it needs no wait and no budget.
    if (hasUntriedTarget(call, now)) return { reason: 'failover', waitMs: 0 };
    // A patient call waits at the circuit, where it may become the next probe.
    if (isCircuitShut(call, now)) return isPatient ? { reason: 'retry', waitMs: 0 } : undefined;

    const ownMs = core.runtime.skipBackoff ? 0 : backoffMs(retry, this.backoffs++);
    const waitMs = Math.ceil(Math.max(ownMs, retryAfterMs, isFree ? OUTAGE_PAUSE_MS : 0));
    const isTooLate = retryAfterMs > Math.max(retry.maxMs, waitsUntil - now) || now + waitMs >= call.dueAt;
    // The budget guards a dependency that is unwell. A conflict shows nothing of the kind.
    const needsBudget = !isPatient && failure.kind !== 'retry';
    if (isTooLate || (needsBudget && !core.budget.spend(settings.budget, now))) return undefined;
    if (isFree && attempts >= retry.attempts && !core.runtime.isClosing) {
      core.runtime.log.stillTrying(call.circuit.origin, call.invocation.config.method, attempts, failure.value);
    }
    return { reason: 'retry', waitMs: core.runtime.skipBackoff && !isFree ? 0 : waitMs, isFree };
  }

  /** A failure is the call's own only if the dependency has answered other calls since this one last tried. */
  private isInOutage(failure: Outcome, now: number): boolean {
    const { successes } = nextCircuitOf(this.call).counts;
    const hasAnsweredOthers = successes > this.successesSeen;
    this.successesSeen = successes;
    return failure.kind !== 'retry' && (!hasAnsweredOthers || this.call.circuit.stateAt(now) !== 'closed');
  }
}
