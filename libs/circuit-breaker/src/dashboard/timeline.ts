import type { Engine } from '../breaker/engine.js';
import type { CircuitBreakerEvent } from '../breaker/events.js';
import type { StateChange } from './api.js';
import { circuitView, targetLabels } from './circuits.js';

const KEPT = 50;

/** The latest state changes, newest first. Each breaker has its own too, so that a noisy one hides no other's. */
export class Timeline {
  readonly all: StateChange[] = [];
  private readonly byBreaker = new WeakMap<Engine, StateChange[]>();
  private lastId = 0;

  of(engine: Engine): StateChange[] {
    return this.byBreaker.get(engine) ?? [];
  }

  record(engine: Engine, { breaker, from, to, snapshot }: CircuitBreakerEvent & { type: 'state-change' }): void {
    // An outage is probed about once a second, and an entry for each probe would soon push out its cause.
    if (to === 'half-open') return;
    const { key, target, since, lastTrip } = circuitView(snapshot, targetLabels(engine));
    const own = this.of(engine);
    // Any other way from half-open to open, such as a gauge, brings a trip of its own.
    if (from === 'half-open' && to === 'open') {
      const opening = own.find((change) => change.key === key && change.target === target);
      if (opening === undefined) return;
      if (opening.trip?.rule === lastTrip?.rule) return void opening.failedProbes++;
    }

    const change: StateChange = { id: ++this.lastId, at: since, breaker, key, target, from, to, failedProbes: 0 };
    if (to === 'open' && lastTrip !== null) {
      const { at, ...trip } = lastTrip;
      change.trip = trip;
    }
    this.byBreaker.set(engine, own);
    for (const changes of [own, this.all]) if (changes.unshift(change) > KEPT) changes.pop();
  }
}
