import type { CircuitBreakerError } from '../errors/errors.js';
import { LinkedList, type Linked } from '../timers/linked-list.js';

/** An attempt that waits at a gate. Another call or a timer wakes it, so it must restore its own async context. */
export interface Waiter {
  letThrough(gate: Gate): void;
  turnAway(error: CircuitBreakerError): void;
}

/** A waiter's place in a queue. */
export class Place implements Linked<Place> {
  previous: Place | undefined = undefined;
  next: Place | undefined = undefined;
  onLeave: (() => void) | undefined = undefined;

  constructor(
    private queue: LinkedList<Place> | undefined,
    readonly waiter: Waiter,
  ) {
    queue?.append(this);
  }

  leave(): void {
    this.queue?.remove(this);
    this.queue = undefined;
    this.onLeave?.();
  }
}

/** A limit with a first-in, first-out queue before it. */
export abstract class Gate {
  /** Whether passing takes a slot that must be released. */
  abstract readonly hasSlots: boolean;
  protected readonly queue = new LinkedList<Place>();
  private draining = false;

  get queued(): number {
    return this.queue.size;
  }

  /** Passes the gate now, if there is room and nobody is waiting. */
  tryPass(now: number): boolean {
    return this.queue.size === 0 && this.take(now);
  }

  /** Passes whether or not there is room. */
  abstract barge(now: number): void;

  /** A place in the queue, or `undefined` if the attempt cannot wait. */
  abstract wait(waiter: Waiter, now: number): Place | undefined;

  abstract refusal(now: number): CircuitBreakerError;

  protected abstract take(now: number): boolean;

  /** A loop and not recursion: a waiter that finishes at once makes room for the next. */
  protected drain(notBefore = 0): void {
    if (this.draining) return;
    this.draining = true;
    try {
      while (this.queue.first !== undefined && this.take(Math.max(notBefore, performance.now()))) {
        const place = this.queue.first;
        place.leave();
        place.waiter.letThrough(this);
      }
    } finally {
      this.draining = false;
    }
  }
}
