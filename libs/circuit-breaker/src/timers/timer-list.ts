import type { AsyncResource } from 'node:async_hooks';
import { LinkedList, type Linked } from './linked-list.js';
import { afterRealTime, areTimersFake } from './real-time.js';

/** A Node timer that fires later than this shows that the event loop was blocked. */
const BLOCKED_MS = 20;
const LONGEST_GRACE_MS = 1000;

/** One wait. Its callback must not throw. It runs from a shared Node timer, or else in `context`. */
export class Timer implements Linked<Timer> {
  previous: Timer | undefined = undefined;
  next: Timer | undefined = undefined;

  constructor(
    private list: TimerList | undefined,
    readonly dueAt: number,
    private readonly callback: (argument: never) => void,
    private readonly context: AsyncResource | undefined,
    /** Whether the process must stay alive for it. */
    readonly keepsAlive: boolean,
    private readonly argument: unknown,
  ) {}

  cancel(): void {
    this.list?.remove(this);
    this.list = undefined;
  }

  fire(): void {
    this.cancel();
    const { callback, context } = this;
    if (context === undefined) callback(this.argument as never);
    else context.runInAsyncScope(callback as (argument: unknown) => void, undefined, this.argument);
  }
}

/** What a list tells and asks of the app's timers. */
export interface TimerListOwner {
  readonly isClosed: boolean;
  /** Whether an empty list may keep its Node timer for the next call. */
  readonly mayKeepEmptyList: boolean;
  retire(list: TimerList): void;
}

/** Timers of one length. They fall due in the order in which they were set, so they share one Node timer. */
export class TimerList {
  readonly setTimeout = setTimeout;
  private readonly clearTimeout = clearTimeout;
  private readonly isFake = areTimersFake();
  private readonly timers = new LinkedList<Timer>();
  /** It has no `ref` or `unref` where `setTimeout` returns a bare number, as under jsdom and some fakes. */
  private handle: NodeJS.Timeout | undefined = undefined;
  private handleDueAt = 0;
  /** The timers that keep the process alive. */
  private keepingAlive = 0;

  constructor(
    readonly ms: number,
    private readonly owner: TimerListOwner,
  ) {}

  add(
    now: number,
    callback: (argument: never) => void,
    context: AsyncResource | undefined,
    keepsAlive: boolean,
    argument: unknown,
  ): Timer {
    const timer = new Timer(this, now + this.ms, callback, context, keepsAlive, argument);
    this.timers.append(timer);
    if (timer.keepsAlive && this.keepingAlive++ === 0 && !this.owner.isClosed) this.handle?.ref?.();
    if (this.handle === undefined) this.arm(timer.dueAt, this.ms);
    return timer;
  }

  /** Starting a Node timer costs more than the rest of a call, so an empty list keeps it, without a reference. */
  remove(timer: Timer): void {
    this.timers.remove(timer);
    if (this.timers.size === 0 && (this.isFake || !this.owner.mayKeepEmptyList)) this.retire();
    if (timer.keepsAlive && --this.keepingAlive === 0) this.handle?.unref?.();
  }

  /** From now on the list keeps no process alive. */
  close(): void {
    if (this.timers.size === 0) this.retire();
    else this.handle?.unref?.();
  }

  fireUntil(now: number): void {
    while (this.timers.first !== undefined && this.timers.first.dueAt <= now) this.timers.first.fire();
  }

  private arm(dueAt: number, ms: number): void {
    this.handleDueAt = dueAt;
    this.handle = this.setTimeout.call(undefined, this.onHandle, Math.ceil(ms));
    if (this.keepingAlive === 0 || this.owner.isClosed) this.handle.unref?.();
  }

  private retire(): void {
    if (this.handle !== undefined) this.clearTimeout.call(undefined, this.handle);
    this.handle = undefined;
    this.owner.retire(this);
  }

  /** Answers that arrived while this process was busy are read first, so that its own delay times nothing out. */
  private readonly onHandle = (): void => {
    // Trusting the timer over the clock serves fake timers that leave `performance.now()` alone.
    const now = Math.max(performance.now(), this.handleDueAt);
    if (this.isFake || (this.timers.first?.dueAt ?? Infinity) > now) return this.expire(now);
    const lateMs = now - this.handleDueAt;
    afterRealTime(() => this.expire(now), lateMs > BLOCKED_MS ? Math.min(lateMs, LONGEST_GRACE_MS) : 0);
  };

  private expire(until: number): void {
    try {
      this.fireUntil(until);
    } finally {
      this.retireOrRearm(Math.max(until, performance.now()));
    }
  }

  private retireOrRearm(now: number): void {
    const { first } = this.timers;
    if (first === undefined) return this.retire();
    this.arm(first.dueAt, Math.max(0, first.dueAt - now));
  }
}
