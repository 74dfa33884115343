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

/** Waits in a queue until `tryPass` holds, for `maxWaitMs` and then for as long as `extraMs` adds. Tells whether it did. */
export function waitInQueue(
  execution: Execution,
  queue: WaitQueue,
  maxWaitMs: number,
  tryPass: (now: number) => boolean,
  extraMs?: (now: number) => number,
): Future<boolean> {
  if (execution.cancellation !== undefined) return Future.of(false);
  const call = (execution.awaited = new QueuedCall(execution, queue, tryPass, extraMs));
  if (maxWaitMs < Infinity) call.timer = execution.setTimer(Math.ceil(maxWaitMs), timeUp);
  queue.add(call, execution.now);
  return call.result;
}

function timeUp({ awaited }: Execution): void {
  (awaited as QueuedCall).extendOrLeave();
}

class QueuedCall implements Waiter, Cancellable {
  previous: Waiter | undefined = undefined;
  next: Waiter | undefined = undefined;
  timer: Timer | undefined = undefined;
  readonly result = new Future<boolean>();
  private readonly counts: Counts;

  constructor(
    private readonly execution: Execution,
    private readonly queue: WaitQueue,
    private readonly mayPass: (now: number) => boolean,
    private readonly extraMs?: (now: number) => number,
  ) {
    this.counts = execution.circuit.counts;
    this.counts.addQueued(1);
  }

  tryPass(now: number): boolean {
    if (!this.mayPass(now)) return false;
    this.leave(true, now);
    return true;
  }

  extendOrLeave(): void {
    const now = (this.execution.now = performance.now());
    const ms = this.extraMs?.(now) ?? 0;
    if (ms > 0) this.timer = this.execution.setTimer(Math.ceil(ms), timeUp);
    else this.leave(false, now);
  }

  cancel(): void {
    this.leave(false, performance.now());
  }

  private leave(hasPassed: boolean, now: number): void {
    const { execution, result } = this;
    if (result.isResolved) return;
    this.queue.remove(this);
    this.counts.addQueued(-1);
    this.timer?.cancel();
    execution.now = now;
    execution.runInAsyncScope(result.resolve, result, hasPassed);
  }
}

/** While an attempt waited for a limit, its circuit may have opened, or its target may have left the pool. */
export function isStillAdmitted({ core, circuit, permit, now }: Execution): boolean {
  circuit.stateAt(now);
  if (core.peek(circuit.id) !== circuit) return false;
  if (permit!.generation === circuit.generation) return true;
  permit!.generation = UNCOUNTED;
  return circuit.admit(permit!, now, true) || core.settings.observeOnly;
}

/** A hedge that queued would take a first attempt's place, and start just as its own call is answered. */
export function mayQueue(execution: Execution): boolean {
  return execution.retryReason !== 'hedge';
}
