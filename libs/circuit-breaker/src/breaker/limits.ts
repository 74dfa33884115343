import { UNCOUNTED } from '../circuit/ticket.js';
import type { CircuitBreakerError } from '../errors/errors.js';
import type { Bulkhead } from '../policies/bulkhead.js';
import type { Gate, Place, Waiter } from '../policies/gate.js';
import type { Attempt } from './attempt.js';
import { Scope } from './nesting.js';

/** One attempt's way through the rate limit and the bulkhead, and the slot that it then holds. */
export class Limits implements Waiter {
  slot: Bulkhead | undefined = undefined;
  private place: Place | undefined = undefined;
  private hasWaited = false;
  private isReleased = false;
  private lingering = 0;

  constructor(private readonly attempt: Attempt) {}

  begin(now: number): void {
    const { rateLimit } = this.attempt.call.engine;
    if (rateLimit === undefined || this.pass(rateLimit, now)) this.enterBulkhead(now);
  }

  letThrough(gate: Gate): void {
    this.hasWaited = true;
    this.attempt.call.runInAsyncScope(() => {
      if (gate.hasSlots) this.launch(gate as Bulkhead, performance.now());
      else this.enterBulkhead(performance.now());
    });
  }

  turnAway(error: CircuitBreakerError): void {
    const reason = error.code === 'RATE_LIMITED' ? 'rate-limited' : 'bulkhead-full';
    this.attempt.call.runInAsyncScope(() => this.attempt.refuse(reason, error, performance.now()));
  }

  leaveQueue(): void {
    this.place?.leave();
  }

  /** Keeps the slot past `release`, for work that goes on after its subscription ends. Call the result once. */
  linger(): () => void {
    this.lingering++;
    return () => {
      this.lingering--;
      if (this.isReleased) this.release();
    };
  }

  release(): void {
    this.isReleased = true;
    const { slot } = this;
    if (slot === undefined || this.lingering > 0) return;
    this.slot = undefined;
    this.attempt.closeScope();
    slot.release();
  }

  private enterBulkhead(now: number): void {
    const { bulkhead } = this.attempt.call.engine;
    if (bulkhead === undefined || Scope.within(holdsSlotIn, bulkhead)) this.launch(undefined, now);
    else if (this.pass(bulkhead, now)) this.launch(bulkhead, now);
  }

  /** If it cannot pass now, the attempt is queued or refused. */
  private pass(gate: Gate, now: number): boolean {
    if (gate.tryPass(now)) return true;
    if (this.attempt.call.engine.settings.observeOnly) {
      gate.barge(now);
      return true;
    }
    this.place = gate.wait(this, now);
    if (this.place === undefined) this.turnAway(gate.refusal(now));
    return false;
  }

  private launch(slot: Bulkhead | undefined, now: number): void {
    const { attempt } = this;
    this.slot = slot;
    if (this.hasWaited && this.isStale(now)) {
      attempt.branch.record(attempt, 'ignore', now);
      attempt.generation = UNCOUNTED;
      if (!attempt.call.admit(attempt, now)) return;
    }
    attempt.launch(now);
  }

  /** While the attempt waited, its circuit may have opened or its target may have left the pool. */
  private isStale(now: number): boolean {
    const { branch, generation } = this.attempt;
    branch.stateAt(now);
    return generation !== branch.generation || branch.engine.peek(branch.id) !== branch;
  }
}

function holdsSlotIn(attempt: Attempt, bulkhead: Bulkhead): boolean {
  return attempt.holds(bulkhead);
}
