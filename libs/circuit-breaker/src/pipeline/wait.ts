// The ways in which a policy waits. Each ends when the call is cancelled, and resumes in the caller's context.
import type { Waiter, WaitQueue } from '../limits/wait-queue.js';
import type { Counts } from '../metrics/counts.js';
import type { Timer } from '../timers/timers.js';
import type { Attempt, Call } from './call.js';
import { OnCancel, type Cancellable, type Cancellation } from './cancellation.js';
import { Future } from './future.js';

/** Waits for `ms`, or until `end` is called. */
export function sleep(call: Call, cancellation: Cancellation, ms: number): { done: Future<void>; end(): void } {
  const done = new Future<void>();
  const end = (): void => {
    timer.cancel();
    call.now = performance.now();
    call.runInAsyncScope(() => done.resolve());
  };
  call.now = performance.now();
  const timer = call.setTimer(ms, end);
  cancellation.awaited = new OnCancel(end);
  if (cancellation.outcome !== undefined) end();
  return { done, end };
}

/** Waits in a queue until `mayPass` holds, for at most `maxWaitMs`. Tells whether it did. */
export function waitInQueue(
  attempt: Attempt,
  queue: WaitQueue,
  maxWaitMs: number,
  mayPass: (now: number) => boolean,
): Future<boolean> {
  return new WaitingForTurn(attempt, mayPass).join(queue, maxWaitMs);
}

/** A hedge that queued would take a first attempt's place, and start just as its own call is answered. */
export function mayQueue({ turn }: Attempt): boolean {
  return turn.reason !== 'hedge';
}

/** An attempt in a queue. */
export abstract class QueuedAttempt implements Waiter, Cancellable {
  previous: Waiter | undefined = undefined;
  next: Waiter | undefined = undefined;
  readonly arrivedAt: number;
  private queue: WaitQueue<this> | undefined = undefined;
  private timer: Timer | undefined = undefined;
  private readonly result = new Future<boolean>();
  private readonly counts: Counts | undefined;

  constructor(protected readonly attempt: Attempt) {
    this.arrivedAt = attempt.call.now;
    this.counts = attempt.call.isShadow ? undefined : attempt.circuit.counts;
  }

  abstract tryPass(now: number): boolean;

  get keepsAlive(): boolean {
    return !this.attempt.call.isShadow;
  }

  /** Tells whether it got what it waited for. */
  join(queue: WaitQueue<this>, maxWaitMs: number): Future<boolean> {
    const { call, cancellation } = this.attempt;
    if (cancellation.outcome !== undefined) return Future.of(false);
    this.queue = queue;
    this.counts?.addQueued(1);
    cancellation.awaited = this;
    if (maxWaitMs < Infinity) this.timer = call.setTimer(Math.ceil(maxWaitMs), QueuedAttempt.onTimer, this);
    queue.add(this, call.now);
    return this.result;
  }

  cancel(): void {
    this.leave(false, performance.now());
  }

  protected timeUp(now: number): void {
    this.leave(false, now);
  }

  protected leave(hasPassed: boolean, now: number): true {
    const { attempt, result } = this;
    if (result.isResolved) return true;
    this.queue!.remove(this);
    this.counts?.addQueued(-1);
    this.timer?.cancel();
    attempt.waitedMs += now - this.arrivedAt;
    attempt.call.now = now;
    attempt.call.runInAsyncScope(result.resolve, result, hasPassed);
    return true;
  }

  private static onTimer(queued: QueuedAttempt): void {
    queued.timeUp(performance.now());
  }
}

class WaitingForTurn extends QueuedAttempt {
  constructor(
    attempt: Attempt,
    private readonly mayPass: (now: number) => boolean,
  ) {
    super(attempt);
  }

  tryPass(now: number): boolean {
    return this.mayPass(now) && this.leave(true, now);
  }
}
