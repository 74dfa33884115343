// The ways in which a policy waits. Each ends when the call is cancelled, and resumes in the caller's context.
import { UNCOUNTED } from '../circuit/permit.js';
import type { Counts } from '../metrics/counts.js';
import type { Timer } from '../timers/timers.js';
import type { Waiter, WaitQueue } from '../limits/wait-queue.js';
import { OnCancel, type Cancellable, type Execution } from './execution.js';
import { Future } from './future.js';
import { Outcome } from './outcome.js';

/** The circuit has changed while the attempt waited for a limit, and must be asked again. */
export const ASK_CIRCUIT_AGAIN = new Outcome('withdrawn', undefined, false);

/** Waits for `ms`, or until `end` is called. */
export function sleep(execution: Execution, ms: number): { done: Future<void>; end(): void } {
  const done = new Future<void>();
  const end = (): void => {
    timer.cancel();
    execution.now = performance.now();
    execution.runInAsyncScope(() => done.resolve());
  };
  execution.now = performance.now();
  const timer = execution.setTimer(ms, end);
  execution.awaited = new OnCancel(end);
  if (execution.cancellation !== undefined) end();
  return { done, end };
}

/** Waits in a queue until `mayPass` holds, for at most `maxWaitMs`. Tells whether it did. */
export function waitInQueue(
  execution: Execution,
  queue: WaitQueue,
  maxWaitMs: number,
  mayPass: (now: number) => boolean,
): Future<boolean> {
  if (execution.cancellation !== undefined) return Future.of(false);
  return new WaitingForTurn(execution, mayPass).join(queue, maxWaitMs);
}

/** An attempt in a queue. It leaves with a result, which is `nothing` if it is cancelled or its time is up. */
export abstract class QueuedCall<Result> implements Waiter, Cancellable {
  previous: Waiter | undefined = undefined;
  next: Waiter | undefined = undefined;
  private queue: WaitQueue<this> | undefined = undefined;
  private timer: Timer | undefined = undefined;
  private readonly result = new Future<Result>();
  private readonly counts: Counts;

  constructor(
    protected readonly execution: Execution,
    private readonly nothing: Result,
  ) {
    this.counts = execution.circuit.counts;
  }

  abstract tryPass(now: number): boolean;

  join(queue: WaitQueue<this>, maxWaitMs: number): Future<Result> {
    const { execution } = this;
    this.queue = queue;
    this.counts.addQueued(1);
    execution.awaited = this;
    if (maxWaitMs < Infinity) this.timer = execution.setTimer(Math.ceil(maxWaitMs), QueuedCall.onTimer);
    queue.add(this, execution.now);
    return this.result;
  }

  cancel(): void {
    this.leave(this.nothing, performance.now());
  }

  protected timeUp(now: number): void {
    this.leave(this.nothing, now);
  }

  protected leave(result: Result, now: number): true {
    const { execution } = this;
    if (this.result.isResolved) return true;
    this.queue!.remove(this);
    this.counts.addQueued(-1);
    this.timer?.cancel();
    execution.now = now;
    execution.runInAsyncScope(this.result.resolve, this.result, result);
    return true;
  }

  private static onTimer({ awaited }: Execution): void {
    (awaited as QueuedCall<unknown>).timeUp(performance.now());
  }
}

class WaitingForTurn extends QueuedCall<boolean> {
  constructor(
    execution: Execution,
    private readonly mayPass: (now: number) => boolean,
  ) {
    super(execution, false);
  }

  tryPass(now: number): boolean {
    return this.mayPass(now) && this.leave(true, now);
  }
}

/** While an attempt waited for a limit, its circuit may have opened, or its target may have left the pool. */
export function isStillAdmitted({ core, circuit, permit, now }: Execution): boolean {
  circuit.stateAt(now);
  if (core.peek(circuit.id) !== circuit.home) return false;
  if (permit!.generation === circuit.generation) return true;
  permit!.generation = UNCOUNTED;
  return circuit.admit(permit!, now, true) === 'pass' || core.settings.observeOnly;
}

/** A hedge that queued would take a first attempt's place, and start just as its own call is answered. */
export function mayQueue(execution: Execution): boolean {
  return execution.retryReason !== 'hedge';
}
