import { AdaptiveLimit } from '../admission/adaptive-limit.js';
import type { Gate } from '../admission/gate.js';
import { SteppedLimit } from '../admission/stepped-limit.js';
import { Circuit, type Directive } from '../circuit/circuit.js';
import type { CallKind } from '../circuit/evidence/call-kind.js';
import { Kinds } from '../circuit/evidence/kinds.js';
import { isFailure, type CountedKind, type Sample } from '../circuit/evidence/sample.js';
import type { Limit } from '../circuit/limit.js';
import type { Outage } from '../circuit/outage.js';
import type { Permit } from '../circuit/permit.js';
import { KINDS, PROBES } from '../circuit/tuning.js';
import type { FailureDescription } from '../classify/describe-failure.js';
import type { FailureHints } from '../classify/failure-hints.js';
import type { BreakerSettings } from '../config/settings.js';
import type { CircuitState, Override } from '../errors/circuit-state.js';
import type { Bulkhead } from '../limits/bulkhead.js';
import type { RateLimit } from '../limits/rate-limit.js';
import { Counts } from '../metrics/counts.js';
import type { EventOrigin } from '../metrics/events.js';
import { Latency } from '../metrics/latency.js';
import type { Log } from '../metrics/log.js';
import type { Timer, Timers } from '../timers/timers.js';
import { Queues } from './queues.js';

/** What a circuit knows of its breaker. */
export interface CircuitOwner {
  readonly name: string;
  readonly settings: BreakerSettings;
  readonly timers: Timers;
  readonly runtime: {
    readonly log: Log;
    readonly fleet:
      | {
          mayProbe(circuit: CircuitEntry, now: number): boolean;
          sharesProbes(circuit: CircuitEntry): boolean;
          failed(circuit: CircuitEntry, sample: Sample, hints: FailureHints | undefined, now: number): void;
        }
      | undefined;
  };
  readonly root: CircuitEntry;
  readonly keysAreHosts: boolean;
  readonly keys: { readonly size: number } | undefined;
  readonly pool: { readonly targets: readonly CircuitEntry[] } | undefined;
  readonly controls: {
    force(circuit: CircuitEntry, override: Override | undefined, now: number, forcedAtEpochMs?: number): void;
  };
  peek(key: string | undefined): CircuitEntry | undefined;
  /** The circuit whose state stands for `circuit`. Only a pool's is another: its best target. */
  representative(circuit: CircuitEntry, now: number): CircuitEntry;
  changed(circuit: CircuitEntry, from: CircuitState, to: CircuitState, now: number): void;
}

/** One circuit of a breaker, with its counts and queues: the breaker's own, a key's, a target's or a kind's. */
export class CircuitEntry extends Circuit {
  readonly counts: Counts;
  readonly kinds: Kinds;
  /** The breaker's own circuit, the key or the target. Only a kind's circuit has another than itself. */
  readonly home: CircuitEntry;
  lastFailure: (FailureDescription & { readonly at: number }) | undefined = undefined;
  /** The circuits of the kinds that fail alone, by name. */
  protected apart: Map<string, KindCircuit> | undefined = undefined;
  private queues: Queues | undefined = undefined;
  /** Tells listeners of `half-open` though no call is made. */
  private probeTimer: Timer | undefined = undefined;
  private keptLatency: Latency | undefined = undefined;

  constructor(
    readonly core: CircuitOwner,
    /** The key or the target. The breaker's own circuit has none. */
    readonly id: string | undefined,
    home?: CircuitEntry,
  ) {
    super(core.settings);
    this.home = home ?? this;
    this.kinds = home?.kinds ?? new Kinds();
    this.counts = new Counts(home?.counts ?? (id === undefined ? undefined : core.root.counts));
  }

  get origin(): EventOrigin {
    const breaker = this.core.name;
    return this.id === undefined ? { breaker } : { breaker, key: this.id };
  }

  /** Only a host has this. Other keys may come by the thousand, and a histogram takes 2 kB. */
  get hostLatency(): Latency | undefined {
    return this.core.keysAreHosts && this.id !== undefined ? (this.home.keptLatency ??= new Latency()) : undefined;
  }

  /** The circuit that judges a call of this kind. An override or an outage of the whole holds for every kind. */
  circuitFor(kind: CallKind, now: number): CircuitEntry {
    const own = this.apart?.get(kind.name);
    if (own === undefined || this.directive !== undefined) return this;
    own.usedAt = now;
    const state = this.stateAt(now);
    return state === 'closed' || state === 'recovering' ? own : this;
  }

  /** The circuits of the kinds that are refused or limited alone. */
  kindsNotClosed(now: number): CircuitEntry[] {
    return [...(this.apart?.values() ?? [])].filter((kind) => kind.stateAt(now) !== 'closed');
  }

  /** Whether it is in an outage, or one of its kinds is. */
  get hasTrouble(): boolean {
    return this.outage !== undefined || [...(this.apart?.values() ?? [])].some(({ outage }) => outage !== undefined);
  }

  /** Like `record`, and tells the fleet. Kinds stay local, so it does not hear of one that fails alone. */
  recordFailure(permit: Permit, counted: CountedKind, hints: FailureHints | undefined, now: number): void {
    const isShared = permit.generation === this.generation && this === this.home;
    if (hints?.isThrottled) permit.kind = this.kinds.ofThrottled(permit.call, now);
    this.record(permit, counted, now, hints);
    if (isShared && isFailure(permit.outcome)) this.core.runtime.fleet?.failed(this, permit, hints, now);
  }

  /** Its kinds start afresh with it. */
  override impose(directive: Directive | undefined, now: number, agoMs?: number): void {
    for (const kind of this.apart?.values() ?? []) kind.rejoin(now);
    super.impose(directive, now, agoMs);
  }

  override configure(settings: BreakerSettings): void {
    super.configure(settings);
    for (const kind of this.apart?.values() ?? []) {
      if (settings.trip === 'self-tuning') kind.configure(settings);
      else kind.rejoin(performance.now());
    }
  }

  /** The bulkhead for this circuit's calls: its own with `perKey`, and otherwise the breaker's. */
  get bulkhead(): Bulkhead | undefined {
    const { bulkhead } = this.core.settings;
    return bulkhead && (bulkhead.perKey ? this.home : this.core.root).openQueues().bulkhead(bulkhead);
  }

  get rateLimit(): RateLimit | undefined {
    const { rateLimit } = this.core.settings;
    return rateLimit && (rateLimit.perKey ? this.home : this.core.root).openQueues().rateLimit(rateLimit);
  }

  /** The calls that wait to be admitted here. Those of a pool wait at the breaker's own circuit. */
  get gate(): Gate {
    return this.openQueues().gate;
  }

  /** Whether it has no call in flight or queued, and no work that has outlived its call and holds one of its own slots. */
  get isIdle(): boolean {
    return this.counts.inFlight + this.counts.queued === 0 && !this.queues?.holdsSlots;
  }

  get hasWaiters(): boolean {
    return this.queues !== undefined && this.queues.hasWaiters;
  }

  /** Something has happened that may admit a waiting call, or end its hope. */
  wakeWaiters(): void {
    this.queues?.wakeWaiters();
  }

  configureLimits(settings: BreakerSettings): void {
    this.queues?.configure(settings, this === this.core.root);
  }

  protected changed(from: CircuitState, to: CircuitState, now: number): void {
    this.core.changed(this, from, to, now);
  }

  protected mayProbe(now: number): boolean {
    return this !== this.home || (this.core.runtime.fleet?.mayProbe(this, now) ?? true);
  }

  protected sharesProbes(): boolean {
    return this.core.runtime.fleet?.sharesProbes(this) ?? false;
  }

  protected scheduleProbe(probeAt: number | undefined, now: number): void {
    this.probeTimer?.cancel();
    if (probeAt === undefined) return;
    const { timers } = this.core;
    const turnHalfOpen = (): unknown => timers.isClosed || this.stateAt(Math.max(probeAt, performance.now()));
    this.probeTimer = timers.set(Math.ceil(probeAt - now), now, turnHalfOpen, undefined, false);
  }

  protected createLimit(outage: Outage, queue: readonly Permit[] | undefined, now: number): Limit {
    const { recovery, mayWait } = this.core.settings;
    if (typeof recovery === 'object') return new SteppedLimit(recovery, now);
    const latency = (queue?.[0]?.kind ?? this.kinds.latest)?.latency;
    return new AdaptiveLimit(outage, Math.min(latency?.meanMs ?? 0, latency?.usualMs ?? 0), queue, mayWait, now);
  }

  protected setApart({ name }: CallKind, now: number): Circuit | undefined {
    if (this !== this.home) return undefined;
    const apart = (this.apart ??= new Map<string, KindCircuit>());
    if (apart.size >= KINDS.most)
      for (const kind of apart.values()) if (now - kind.usedAt >= PROBES.staleMs) kind.rejoin(now);
    if (!apart.has(name)) apart.set(name, new KindCircuit(this, name, () => apart.delete(name), now));
    return apart.get(name);
  }

  protected isApart({ name }: CallKind): boolean {
    return this.apart?.has(name) ?? false;
  }

  protected override closeAfterSilence(kind: CallKind, now: number): void {
    super.closeAfterSilence(kind, now);
    this.apart?.get(kind.name)?.closeAfterSilence(kind, now);
  }

  protected countHung(permit: Permit, now: number): void {
    permit.latencyMs = now - permit.startedAt;
    this.recordFailure(permit, 'timeout', undefined, now);
  }

  protected noteQueue({ kind, latencyMs }: Permit): void {
    this.core.runtime.log.growingQueue(this.origin, kind.name, latencyMs, this.evidence.inFlight);
  }

  private openQueues(): Queues {
    return (this.queues ??= new Queues(this.core.timers));
  }
}

/** The circuit of a kind of call that fails alone. It lasts until the kind succeeds again. */
class KindCircuit extends CircuitEntry {
  constructor(
    home: CircuitEntry,
    private readonly name: string,
    private readonly remove: () => void,
    public usedAt: number,
  ) {
    super(home.core, home.id, home);
  }

  override get origin(): EventOrigin {
    return { ...this.home.origin, kind: this.name };
  }

  override record(permit: Permit, counted: CountedKind, now: number, hints?: FailureHints): void {
    const isOwn = permit.generation === this.generation;
    // A failure to connect counts for all kinds.
    if (isOwn && hints?.connection === 'failed') return this.rejoin(now);
    super.record(permit, counted, now, hints);
    if (isOwn && counted === 'success' && this.isCalm) this.rejoin(now);
  }

  /** The calls that it has admitted no longer count anywhere. */
  rejoin(now: number): void {
    this.remove();
    this.impose(undefined, now);
  }
}
