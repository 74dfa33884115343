import type { OnModuleDestroy, OnModuleInit } from '@nestjs/common';
import { hostname } from 'node:os';
import type { Breaker } from '../breaker/breaker.js';
import type { Engine } from '../breaker/engine.js';
import type { CircuitBreakerRegistry } from '../breaker/registry.js';
import type { BreakerSnapshot } from '../breaker/snapshot.js';
import type { BreakerDetail, BreakerRow, DashboardView } from './api.js';
import { circuitView, targetLabels } from './circuits.js';
import type { ViewQuery } from './query.js';
import { countStandings, standingOf, worstBreakerFirst, worstCircuitFirst, type Ranked } from './ranking.js';
import { Sampler, STEP_MS } from './sampler.js';
import { Timeline } from './timeline.js';

const LISTED_BREAKERS = 50;
const LISTED_TARGETS = 100;

interface Reading extends Ranked {
  readonly engine: Engine;
  readonly snapshot: BreakerSnapshot;
  readonly parts: BreakerRow['parts'];
}

/** What the dashboard knows. It records while nobody looks, since people open the page after the trouble began. */
export class Board implements OnModuleInit, OnModuleDestroy {
  private readonly instance = `${hostname()}:${process.pid}`;
  private readonly sampler = new Sampler();
  private readonly timeline = new Timeline();
  private timer: NodeJS.Timeout | undefined = undefined;

  constructor(
    readonly registry: CircuitBreakerRegistry,
    private readonly hasControls: boolean,
  ) {
    const { engines, stateChanges$ } = registry.runtime;
    stateChanges$.subscribe((event) => {
      // A call may outlive its breaker's removal.
      const engine = engines.get(event.breaker);
      if (engine !== undefined) this.timeline.record(engine, event);
    });
  }

  onModuleInit(): void {
    this.timer ??= setInterval(() => this.sampler.sample(this.registry.runtime.engines.values()), STEP_MS).unref();
  }

  onModuleDestroy(): void {
    clearInterval(this.timer);
  }

  /** Reads and ranks every breaker once. The function that it returns serves any number of viewers from that. */
  survey(): (query: ViewQuery) => DashboardView {
    const readings = this.registry
      .list()
      .map((breaker) => this.read(breaker))
      .sort(worstBreakerFirst);
    const counts = countStandings(readings);
    return ({ search = '', limit = LISTED_BREAKERS, breaker }) => {
      const wanted = search.trim().toLowerCase();
      const matches = readings.filter(({ name }) => name.toLowerCase().includes(wanted));
      const chosen = breaker === undefined ? matches[0] : readings.find(({ name }) => name === breaker);
      return {
        at: new Date().toISOString(),
        instance: this.instance,
        controls: this.hasControls,
        counts,
        matches: matches.length,
        breakers: matches.slice(0, limit).map((reading) => this.rowOf(reading)),
        detail: chosen === undefined ? null : this.detailOf(chosen),
        timeline: this.timeline.all,
      };
    };
  }

  private read(breaker: Breaker): Reading {
    const { engine } = breaker;
    const snapshot = breaker.snapshot();
    const parts = partsOf(snapshot);
    const traffic = this.sampler.traffic(engine);
    const standing = standingOf(snapshot, parts, traffic);
    return { engine, snapshot, parts, traffic, standing, name: engine.name, critical: engine.settings.critical };
  }

  private rowOf({ engine, snapshot, ...ranked }: Reading): BreakerRow {
    const { observeOnly } = engine.settings;
    return { ...circuitView(snapshot), ...ranked, observeOnly, trend: this.sampler.trend(engine) };
  }

  private detailOf(reading: Reading): BreakerDetail {
    const { engine, snapshot } = reading;
    const labels = targetLabels(engine);
    const circuits = (snapshot.targets ?? snapshot.keys?.circuits ?? []).map((each) => circuitView(each, labels));
    return {
      ...this.rowOf(reading),
      history: this.sampler.history(engine),
      circuits: circuits.sort(worstCircuitFirst).slice(0, LISTED_TARGETS),
      timeline: this.timeline.of(engine),
    };
  }
}

function partsOf({ targets, keys }: BreakerSnapshot): BreakerRow['parts'] {
  if (targets === undefined) return keys && { kind: 'key', count: keys.count, notClosed: keys.notClosed };
  return { kind: 'target', count: targets.length, notClosed: targets.filter(({ state }) => state !== 'closed').length };
}
