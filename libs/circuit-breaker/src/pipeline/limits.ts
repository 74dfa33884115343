import { UNCOUNTED } from '../circuit/permit.js';
import type { CircuitBreakerError } from '../errors/errors.js';
import type { Bulkhead } from '../limits/bulkhead.js';
import type { Gate, Place, Waiter } from '../limits/gate.js';
import type { RateLimit } from '../limits/rate-limit.js';
import type { Attempt } from './attempt.js';
import { Scope } from './nesting.js';
import { refuse } from './refusal.js';

/** One attempt's way through the rate limit and the bulkhead, and the slot that it then holds. */
export class Limits implements Waiter {
  slot: Bulkhead | undefined = undefined;
  private place: Place | undefined = undefined;
  /** The rate limit that it passed in this very turn, and can therefore still pay back. */
  private justPassed: RateLimit | undefined = undefined;
  private isAtExit = false;
  private isReleased = false;
  private lingering = 0;

  constructor(private readonly attempt: Attempt) {}

  begin(now: number): void {
    const { rateLimit } = this.attempt.call.core;
    if (rateLimit !== undefined && !this.pass(rateLimit, now)) return;
    this.justPassed = rateLimit;
    this.enterBulkhead(now);
  }

  letThrough(gate: Gate): void {
    if (gate.hasSlots) this.slot = gate as Bulkhead;
    else this.justPassed = gate as RateLimit;
    this.attempt.call.runInAsyncScope(() => {
      const now = performance.now();
      if (!this.isStillAdmitted(now)) return;
      if (this.isAtExit) this.attempt.launch(now);
      else if (gate.hasSlots) this.exit(now);
      else this.enterBulkhead(now);
    });
  }

  turnAway(error: CircuitBreakerError): void {
    const reason = error.code === 'RATE_LIMITED' ? 'rate-limited' : 'bulkhead-full';
    this.attempt.call.runInAsyncScope(() => refuse(this.attempt, reason, error, performance.now()));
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
    const { bulkhead } = this.attempt.call.core;
    if (bulkhead === undefined) return this.attempt.launch(now);
    if (!Scope.within(holdsSlotIn, bulkhead)) {
      if (!this.pass(bulkhead, now)) return;
      this.slot = bulkhead;
    }
    this.exit(now);
  }

  private exit(now: number): void {
    const { rateLimit } = this.attempt.call.core;
    this.isAtExit = true;
    if (rateLimit === undefined || this.pass(rateLimit.exit, now)) this.attempt.launch(now);
  }

  /** If it cannot pass now, the attempt is queued or refused. */
  private pass(gate: Gate, now: number): boolean {
    if (gate.tryPass(now)) return true;
    if (this.attempt.call.core.settings.observeOnly) {
      gate.barge(now);
      return true;
    }
    // A hedge that queued would take a first attempt's place, and start just as its own call is answered.
    this.place = this.attempt.sibling === undefined ? gate.wait(this, now) : undefined;
    if (this.place === undefined) {
      this.justPassed?.takeBackLatest();
      this.turnAway(gate.refusal(now));
    }
    this.justPassed = undefined;
    return false;
  }

  /** While the attempt waited, its circuit may have opened or its target may have left the pool. */
  private isStillAdmitted(now: number): boolean {
    const { attempt } = this;
    const { circuit } = attempt;
    circuit.stateAt(now);
    if (attempt.generation === circuit.generation && circuit.core.peek(circuit.id) === circuit) return true;
    circuit.record(attempt, 'ignore', now);
    attempt.generation = UNCOUNTED;
    if (attempt.call.admit(attempt, now)) return true;
    this.justPassed?.takeBackLatest();
    return false;
  }
}

function holdsSlotIn(attempt: Attempt, bulkhead: Bulkhead): boolean {
  return attempt.holds(bulkhead);
}
