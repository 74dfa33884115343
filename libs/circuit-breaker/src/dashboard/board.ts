import type { OnModuleDestroy, OnModuleInit } from '@nestjs/common';
import { hostname } from 'node:os';
import type { Breaker } from '../registry/breaker.js';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import type { BreakerSnapshot } from '../metrics/snapshot.js';
import type { BreakerDetail, BreakerRow, DashboardView } from './api.js';
import { circuitView, targetLabels } from './circuits.js';
import type { ViewQuery } from './query.js';
import { countStandings, standingOf, worstBreakerFirst, worstCircuitFirst, type Ranked } from './ranking.js';
import { Sampler, STEP_MS } from './sampler.js';
import { Timeline } from './timeline.js';

const LISTED_BREAKERS = 50;
const LISTED_TARGETS = 100;

interface Reading extends Ranked {
  readonly core: BreakerCore;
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
    const { cores, stateChanges$ } = registry.runtime;
    stateChanges$.subscribe((event) => {
      // A call may outlive its breaker's removal.
      const core = cores.get(event.breaker);
      if (core !== undefined) this.timeline.record(core, event);
    });
  }

  onModuleInit(): void {
    this.timer ??= setInterval(() => this.sampler.sample(this.registry.runtime.cores.values()), STEP_MS).unref();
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
    const { core } = breaker;
    const snapshot = breaker.snapshot();
    const parts = partsOf(snapshot);
    const traffic = this.sampler.traffic(core);
    const standing = standingOf(snapshot, parts, traffic);
    return { core, snapshot, parts, traffic, standing, name: core.name, critical: core.settings.critical };
  }

  private rowOf({ core, snapshot, ...ranked }: Reading): BreakerRow {
    const { observeOnly } = core.settings;
    return { ...circuitView(snapshot), ...ranked, observeOnly, trend: this.sampler.trend(core) };
  }

  private detailOf(reading: Reading): BreakerDetail {
    const { core, snapshot } = reading;
    const labels = targetLabels(core);
    const circuits = (snapshot.targets ?? snapshot.keys?.circuits ?? []).map((each) => circuitView(each, labels));
    return {
      ...this.rowOf(reading),
      history: this.sampler.history(core),
      circuits: circuits.sort(worstCircuitFirst).slice(0, LISTED_TARGETS),
      timeline: this.timeline.of(core),
    };
  }
}

function partsOf({ targets, keys }: BreakerSnapshot): BreakerRow['parts'] {
  if (targets === undefined) return keys && { kind: 'key', count: keys.count, notClosed: keys.notClosed };
  return { kind: 'target', count: targets.length, notClosed: targets.filter(({ state }) => state !== 'closed').length };
}
