import type { Admission, Recovery } from './recovery.js';
import type { Result, Ticket, Trip } from './ticket.js';

const FIRST_LIMIT = 4;
const ANSWERS_TO_CLOSE = 12;

/** Limits the calls in flight, as TCP limits packets. */
export class AdaptiveRecovery implements Recovery {
  private limit = FIRST_LIMIT;
  private inFlight = 0;
  private answers = 0;
  private share = 1;

  constructor(private cutAt: number) {}

  admit(): boolean {
    const admitted = this.inFlight < this.limit;
    this.share += ((admitted ? 1 : 0) - this.share) / 50;
    if (admitted) this.inFlight++;
    else this.answers = 0;
    return admitted;
  }

  record(ticket: Ticket, result: Result, now: number): Trip | undefined {
    this.inFlight--;
    if (result === 'success') {
      this.answers++;
      this.limit++;
    } else if (result !== 'ignore' && ticket.startedAt >= this.cutAt) {
      this.cutAt = now;
      this.limit = Math.max(1, this.limit / 2);
    }
    return undefined;
  }

  isOver(): boolean {
    return this.answers >= ANSWERS_TO_CLOSE;
  }

  admission(): Admission {
    return { share: this.share, limit: Math.ceil(this.limit) };
  }
}
