import { Gate } from '../admission/gate.js';
import type { BreakerSettings } from '../config/settings.js';
import { Bulkhead } from '../limits/bulkhead.js';
import { RateLimit } from '../limits/rate-limit.js';
import type { Timers } from '../timers/timers.js';

/** The places where a circuit's calls wait. Each is made when it is first needed, which keeps a quiet key small. */
export class Queues {
  private keptBulkhead: Bulkhead | undefined = undefined;
  private keptRateLimit: RateLimit | undefined = undefined;
  private keptGate: Gate | undefined = undefined;

  constructor(private readonly timers: Timers) {}

  bulkhead(settings: NonNullable<BreakerSettings['bulkhead']>): Bulkhead {
    return (this.keptBulkhead ??= new Bulkhead(this.timers, settings));
  }

  rateLimit(settings: NonNullable<BreakerSettings['rateLimit']>): RateLimit {
    return (this.keptRateLimit ??= new RateLimit(this.timers, settings));
  }

  get gate(): Gate {
    return (this.keptGate ??= new Gate(this.timers));
  }

  get holdsSlots(): boolean {
    return Boolean(this.keptBulkhead?.running);
  }

  get hasWaiters(): boolean {
    return Boolean(this.keptGate?.size);
  }

  wakeWaiters(): void {
    this.keptGate?.drainSoon();
  }

  /** A limit that is switched off lets its queue go. Only the breaker's own circuit has those that are not `perKey`. */
  configure({ bulkhead, rateLimit }: BreakerSettings, isRoot: boolean): void {
    const { keptBulkhead, keptRateLimit } = this;
    if (bulkhead === undefined || !(isRoot || bulkhead.perKey)) this.keptBulkhead = undefined;
    if (rateLimit === undefined || !(isRoot || rateLimit.perKey)) this.keptRateLimit = undefined;
    keptBulkhead?.configure(this.keptBulkhead && bulkhead);
    keptRateLimit?.configure(this.keptRateLimit && rateLimit);
    this.wakeWaiters();
  }
}
