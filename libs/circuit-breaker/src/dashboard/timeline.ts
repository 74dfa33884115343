import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitBreakerEvent } from '../metrics/events.js';
import type { StateChange } from './api.js';
import { circuitView } from './circuits.js';

const KEPT = 50;

/** The latest state changes, newest first. Each breaker has its own too, so that a noisy one hides no other's. */
export class Timeline {
  readonly all: StateChange[] = [];
  private readonly byBreaker = new WeakMap<BreakerCore, StateChange[]>();
  private lastId = 0;

  of(core: BreakerCore): StateChange[] {
    return this.byBreaker.get(core) ?? [];
  }

  record(core: BreakerCore, { breaker, from, to, snapshot }: CircuitBreakerEvent & { type: 'state-change' }): void {
    // An outage is probed about once a second, and an entry for each probe would soon push out its cause.
    if (to === 'half-open') return;
    const { key, target, kind, since, lastTrip } = circuitView(core, snapshot);
    const own = this.of(core);
    // Any other way from half-open to open, such as a gauge, brings a trip of its own.
    if (from === 'half-open' && to === 'open') {
      const opening = own.find((change) => change.key === key && change.target === target && change.kind === kind);
      if (opening === undefined) return;
      if (opening.trip?.rule === lastTrip?.rule) return void opening.failedProbes++;
    }

    const change: StateChange = { id: ++this.lastId, at: since, breaker, key, target, kind, from, to, failedProbes: 0 };
    const isTrip = to === 'open' || (from === 'closed' && to === 'recovering');
    if (isTrip && lastTrip !== null) {
      const { at, ...trip } = lastTrip;
      change.trip = trip;
    }
    this.byBreaker.set(core, own);
    for (const changes of [own, this.all]) if (changes.unshift(change) > KEPT) changes.pop();
  }
}
