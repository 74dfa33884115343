import { LinkedList, type Linked } from '../timers/linked-list.js';
import type { Timer, Timers } from '../timers/timers.js';

/** A call in a queue. Another call or a timer wakes it, so it must restore its own async context. */
export interface Waiter extends Linked<Waiter> {
  /** Whether the process must stay alive for it. */
  readonly keepsAlive: boolean;
  /** Takes what the call waits for, if it can. If so, it leaves the queue and goes on. */
  tryPass(now: number): boolean;
  /** Leaves the queue with nothing. */
  cancel(): void;
}

/** Calls that wait for one thing, first in, first out. */
export class WaitQueue<Call extends Waiter = Waiter> {
  private readonly waiters = new LinkedList<Waiter>();
  private timer: Timer | undefined = undefined;
  private isDraining = false;
  private isDrainPending = false;

  /** `nextChanceMs` is the time until a waiter may pass even though nobody has called `drain`. */
  constructor(
    private readonly timers: Timers,
    private readonly nextChanceMs: (now: number) => number = () => Infinity,
  ) {}

  get size(): number {
    return this.waiters.size;
  }

  add(waiter: Call, now: number): void {
    this.link(waiter);
    this.setTimer(now);
  }

  remove(waiter: Call): void {
    this.unlink(waiter);
    if (this.size === 0) this.clearTimer();
  }

  /** Lets waiters through until one cannot pass. It is a loop, since a waiter that ends at once makes room. */
  drain(notBefore = 0): void {
    if (this.isDraining || this.size === 0) return;
    this.isDraining = true;
    let now: number;
    try {
      do now = Math.max(notBefore, performance.now());
      while (this.passOne(now));
    } finally {
      this.isDraining = false;
    }
    if (this.size > 0) this.setTimer(now);
  }

  /** Drains a moment later, when whatever has made room is done, and the circuit has heard how it ended. */
  drainSoon(): void {
    if (this.isDrainPending || this.size === 0) return;
    this.isDrainPending = true;
    void Promise.resolve().then(() => {
      this.isDrainPending = false;
      this.drain();
    });
  }

  protected get first(): Waiter | undefined {
    return this.waiters.first;
  }

  protected link(waiter: Call): void {
    this.waiters.append(waiter);
  }

  protected unlink(waiter: Call): void {
    this.waiters.remove(waiter);
  }

  protected passOne(now: number): boolean {
    return this.first?.tryPass(now) ?? false;
  }

  private setTimer(now: number): void {
    const ms = Math.max(1, Math.ceil(this.nextChanceMs(now)));
    const dueAt = now + ms;
    const { keepsAlive } = this.first!;
    if (dueAt >= (this.timer?.dueAt ?? Infinity)) return;
    this.clearTimer();
    this.timer = this.timers.set(
      ms,
      now,
      () => {
        this.timer = undefined;
        // A closed app fires its timers early when the process is about to exit.
        const isExiting = this.timers.isClosed && performance.now() + 2 < dueAt;
        if (!isExiting) return this.drain(dueAt);
        while (this.size > 0) this.first!.cancel();
      },
      undefined,
      keepsAlive,
    );
  }

  private clearTimer(): void {
    this.timer?.cancel();
    this.timer = undefined;
  }
}
