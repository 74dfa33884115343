import type { Breaker } from 'nestjs-firebreak';
import { setTimeout as sleep } from 'node:timers/promises';
import { defer, lastValueFrom, of, repeat, retry, takeWhile, timer } from 'rxjs';
import { check } from './audit.js';

/** Callers that are paced make far fewer calls than this before the event loop turns. */
const MOST_CALLS_IN_A_TURN = 1000;

/** Worker loops and an RxJS `retry()` that call again the moment that they are refused, while their circuit flaps. */
export class Spinners {
  calls = 0;
  private callsInThisTurn = 0;
  private mostCallsInATurn = 0;
  private isStopped = false;
  private readonly loops: Promise<unknown>;

  constructor(private readonly breaker: Breaker) {
    this.loops = Promise.all([this.flap(), this.consume(), this.consume(), this.subscribe()]);
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await this.loops;
  }

  audit(): void {
    const { rejected } = this.breaker.snapshot().totals;
    check(
      rejected > 0 && this.mostCallsInATurn < MOST_CALLS_IN_A_TURN,
      `spinning callers were refused ${rejected} times, and made at most ${this.mostCallsInATurn} calls in one turn`,
    );
  }

  /** Counts a call, unless the loops are to end. One that would freeze the process ends too, and fails the audit. */
  private mayCall(): boolean {
    if (this.isStopped || this.mostCallsInATurn >= MOST_CALLS_IN_A_TURN) return false;
    if (this.callsInThisTurn++ === 0) setImmediate(() => (this.callsInThisTurn = 0));
    this.mostCallsInATurn = Math.max(this.mostCallsInATurn, this.callsInThisTurn);
    this.calls++;
    return true;
  }

  private async flap(): Promise<void> {
    while (!this.isStopped) {
      this.breaker.forceOpen();
      await sleep(100);
      this.breaker.reset();
      await sleep(100);
    }
  }

  private async consume(): Promise<void> {
    while (this.mayCall()) await this.breaker.execute(() => sleep(2), { fallback: () => undefined });
  }

  private subscribe(): Promise<unknown> {
    const feed = defer(() => (this.mayCall() ? this.breaker.observe(() => timer(2)) : of('stopped')));
    return lastValueFrom(
      feed.pipe(
        retry(),
        repeat(),
        takeWhile((value) => value !== 'stopped', true),
      ),
    );
  }
}
