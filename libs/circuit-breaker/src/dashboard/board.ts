import type { OnModuleDestroy, OnModuleInit } from '@nestjs/common';
import type { Breaker } from '../registry/breaker.js';
import type { BreakerCore } from '../breaker/breaker-core.js';
import { kindsNotClosed } from '../breaker/take-snapshot.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import type { RefusalReason } from '../metrics/events.js';
import type { BreakerSnapshot } from '../metrics/snapshot.js';
import type { BreakerDetail, BreakerRow, DashboardView, Refusals } from './api.js';
import { listCircuits } from './circuit-listing.js';
import { circuitView, overridesWithin, targetsInUse } from './circuits.js';
import { hostView, readHosts, type HostReading } from './hosts.js';
import { IncidentLog } from './incident-log.js';
import { INSTANCE } from './instance.js';
import type { ViewQuery } from './query.js';
import { countStandings, standingOf, worstBreakerFirst } from './ranking.js';
import { Sampler, STEP_MS } from './sampler.js';
import { Timeline } from './timeline.js';

const LISTED_BREAKERS = 50;
const LISTED_HOSTS = 5;

interface Reading {
  readonly core: BreakerCore;
  readonly row: Omit<BreakerRow, 'trend' | 'hosts'>;
  readonly hosts: readonly HostReading[] | undefined;
}

/** What the dashboard knows. It records while nobody looks, since people open the page after the trouble began. */
export class Board implements OnModuleInit, OnModuleDestroy {
  private readonly sampler = new Sampler();
  private readonly timeline = new Timeline();
  private readonly incidents: IncidentLog;
  private timer: NodeJS.Timeout | undefined = undefined;

  constructor(
    readonly registry: CircuitBreakerRegistry,
    private readonly hasControls: boolean,
  ) {
    const { cores, stateChanges$ } = registry.runtime;
    this.incidents = new IncidentLog(cores);
    stateChanges$.subscribe((event) => {
      // A call may outlive its breaker's removal.
      const core = cores.get(event.breaker);
      if (core === undefined) return;
      this.timeline.record(core, event);
      this.incidents.record(core, event);
    });
  }

  onModuleInit(): void {
    this.timer ??= setInterval(() => this.sample(), STEP_MS).unref();
  }

  onModuleDestroy(): void {
    clearInterval(this.timer);
  }

  /** Reads and ranks every breaker once. The function that it returns serves any number of viewers from that. */
  survey(): (query: ViewQuery) => DashboardView {
    this.incidents.refresh();
    const readings = this.registry
      .list()
      .map((breaker) => this.read(breaker))
      .sort((one, other) => worstBreakerFirst(one.row, other.row));
    const rows = readings.map(({ row }) => row);
    const counts = countStandings(rows);
    const hostCounts = countStandings(readings.flatMap(({ hosts }) => hosts ?? []));
    const sharing = sharingOf(rows);
    const incidents = this.incidents.all.list();
    return (query) => {
      const { search = '', limit = LISTED_BREAKERS, breaker } = query;
      const wanted = search.trim().toLowerCase();
      const matches = readings.filter(
        ({ row, hosts }) => isMatch(row, wanted) || hosts?.some((host) => isMatch(host, wanted)),
      );
      const chosen = breaker === undefined ? matches[0] : readings.find(({ row }) => row.name === breaker);
      return {
        at: new Date().toISOString(),
        instance: INSTANCE,
        controls: this.hasControls,
        sharing,
        counts,
        hostCounts,
        matches: matches.length,
        breakers: matches.slice(0, limit).map((reading) => this.rowOf(reading, wanted)),
        detail: chosen === undefined ? null : this.detailOf(chosen, query),
        incidents,
        timeline: this.timeline.all,
      };
    };
  }

  private sample(): void {
    this.sampler.sample(this.registry.runtime.cores.values());
    this.incidents.refresh();
  }

  private read(breaker: Breaker): Reading {
    const { core } = breaker;
    const snapshot = breaker.snapshot();
    const circuit = circuitView(core, snapshot);
    const hosts = core.keysAreHosts ? readHosts(core, this.sampler) : undefined;
    const pulse = this.sampler.pulse(core.root);
    const signs = {
      // Hosts differ in latency, so only each one's own shows a hang or a slowdown.
      ...(hosts ? { traffic: pulse.traffic } : pulse),
      parts: partsOf(snapshot),
      recentRefusals: this.sampler.recentRefusals(core),
      kindsNotClosed: kindsNotClosed(core, performance.now()).length,
      targetsHeldBack: snapshot.targets?.flatMap((target) =>
        target.heldBack ? { ...target.heldBack, target: circuitView(core, target).target! } : [],
      ),
    };
    const standing = standingOf(circuit, { ...signs, degradedHosts: hosts && countStandings(hosts).degraded });
    const { critical, observeOnly } = core.settings;
    return { core, hosts, row: { ...circuit, ...signs, standing, critical, observeOnly } };
  }

  private rowOf({ core, row, hosts }: Reading, wanted = ''): BreakerRow {
    const trend = this.sampler.trend(core);
    if (hosts === undefined) return { ...row, trend };
    const matches = isMatch(row, wanted) ? hosts : hosts.filter((host) => isMatch(host, wanted));
    const worst = matches.slice(0, LISTED_HOSTS).map((host) => hostView(core, host));
    return { ...row, trend, hosts: { counts: countStandings(hosts), worst } };
  }

  private detailOf(reading: Reading, { circuit = '', page = 1 }: ViewQuery): BreakerDetail {
    const { core, hosts } = reading;
    return {
      ...this.rowOf(reading),
      ...listCircuits(core, hosts, circuit, page),
      history: this.sampler.history(core),
      overrides: overridesWithin(core),
      targetsInUse: targetsInUse(core),
      // This does not compile if there is a reason for which the page has no words.
      refusals: { ...core.meter.refusals } satisfies Pick<Refusals, RefusalReason>,
      incidents: this.incidents.of(core).list(),
      timeline: this.timeline.of(core),
    };
  }
}

function isMatch({ name }: { readonly name: string }, wanted: string): boolean {
  return name.toLowerCase().includes(wanted);
}

function sharingOf(rows: readonly Reading['row'][]): DashboardView['sharing'] {
  const fleets = rows.flatMap(({ fleet }) => fleet ?? []);
  if (fleets.length === 0) return undefined;
  return {
    connected: fleets.every(({ connected }) => connected),
    undelivered: fleets.some(({ undelivered }) => Boolean(undelivered)),
  };
}

function partsOf({ targets, keys }: BreakerSnapshot): BreakerRow['parts'] {
  if (targets === undefined) return keys && { kind: 'key', count: keys.count, notClosed: keys.notClosed };
  return { kind: 'target', count: targets.length, notClosed: targets.filter(({ state }) => state !== 'closed').length };
}
