import { Circuit } from '../circuit/circuit.js';
import type { FailureDescription } from '../classify/describe-failure.js';
import type { BreakerSettings } from '../config/settings.js';
import type { CircuitState, Override } from '../errors/circuit-state.js';
import { Bulkhead } from '../limits/bulkhead.js';
import { RateLimit } from '../limits/rate-limit.js';
import { WaitQueue } from '../limits/wait-queue.js';
import { Counts } from '../metrics/counts.js';
import type { EventOrigin } from '../metrics/events.js';
import type { Timer, Timers } from '../timers/timers.js';

/** What a circuit knows of its breaker. */
export interface CircuitOwner {
  readonly name: string;
  readonly settings: BreakerSettings;
  readonly timers: Timers;
  readonly root: CircuitEntry;
  readonly keys: { readonly size: number } | undefined;
  readonly pool: { readonly targets: readonly CircuitEntry[] } | undefined;
  readonly controls: {
    force(circuit: CircuitEntry, override: Override | undefined, now: number, forcedAtEpochMs?: number): void;
  };
  peek(key: string | undefined): CircuitEntry | undefined;
  /** The circuit whose state stands for `circuit`. Only a pool's is another: its best target. */
  representative(circuit: CircuitEntry, now: number): CircuitEntry;
  changed(circuit: CircuitEntry, from: CircuitState, to: CircuitState, now: number): void;
  mayProbe(circuit: CircuitEntry, now: number): boolean;
}

/** A circuit's limits and queues. Each is made when it is first needed, which keeps a quiet key small. */
interface Queues {
  bulkhead?: Bulkhead;
  rateLimit?: RateLimit;
  /** Calls that wait briefly, while the circuit is unsure. */
  brief?: WaitQueue;
  /** Calls that wait because of `waitWhileOpen`. */
  patient?: WaitQueue;
  silenceTimer?: Timer;
}

/** One circuit of a breaker, with its counts and queues: the breaker's own, a key's or a target's. */
export class CircuitEntry extends Circuit {
  readonly counts: Counts;
  lastFailure: (FailureDescription & { readonly at: number }) | undefined = undefined;
  private queues: Queues | undefined = undefined;

  constructor(
    readonly core: CircuitOwner,
    /** The key or the target. The breaker's own circuit has none. */
    readonly id: string | undefined,
  ) {
    super(core.settings);
    this.counts = new Counts(id === undefined ? undefined : core.root.counts);
  }

  get origin(): EventOrigin {
    const breaker = this.core.name;
    return this.id === undefined ? { breaker } : { breaker, key: this.id };
  }

  /** The bulkhead for this circuit's calls: its own with `perKey`, and otherwise the breaker's. */
  get bulkhead(): Bulkhead | undefined {
    const { settings, root, timers } = this.core;
    if (settings.bulkhead === undefined) return undefined;
    const owner = settings.bulkhead.perKey ? this : root;
    return ((owner.queues ??= {}).bulkhead ??= new Bulkhead(timers, settings.bulkhead));
  }

  get rateLimit(): RateLimit | undefined {
    const { settings, root, timers } = this.core;
    if (settings.rateLimit === undefined) return undefined;
    const owner = settings.rateLimit.perKey ? this : root;
    return ((owner.queues ??= {}).rateLimit ??= new RateLimit(timers, settings.rateLimit));
  }

  /** The calls that wait to be admitted here. Those of a pool wait at the breaker's own circuit. */
  waitQueue(kind: 'brief' | 'patient'): WaitQueue {
    const nextChanceMs = (now: number): number => this.core.representative(this, now).nextChanceMs(now);
    const isLastFirst = (now: number): boolean => kind === 'brief' && this.core.representative(this, now).isOverloaded;
    return ((this.queues ??= {})[kind] ??= new WaitQueue(this.core.timers, nextChanceMs, isLastFirst));
  }

  /** Whether it has no call in flight or queued, and no work that has outlived its call and holds one of its own slots. */
  get isIdle(): boolean {
    return this.counts.inFlight + this.counts.queued === 0 && !this.queues?.bulkhead?.running;
  }

  get hasWaiters(): boolean {
    return this.queues !== undefined && Boolean(this.queues.brief?.size || this.queues.patient?.size);
  }

  /** Something has happened that may admit a waiting call, or end its hope. */
  wakeWaiters(): void {
    if (this.queues === undefined) return;
    this.queues.brief?.drainSoon();
    this.queues.patient?.drainSoon();
    if (!this.isSilent) this.queues.silenceTimer?.cancel();
  }

  /** A limit that is switched off lets its queue go. */
  configureLimits({ bulkhead, rateLimit }: BreakerSettings): void {
    const { queues } = this;
    if (queues === undefined) return;
    const before = { ...queues };
    const isRoot = this === this.core.root;
    if (bulkhead === undefined || !(isRoot || bulkhead.perKey)) queues.bulkhead = undefined;
    if (rateLimit === undefined || !(isRoot || rateLimit.perKey)) queues.rateLimit = undefined;
    before.bulkhead?.configure(queues.bulkhead && bulkhead);
    before.rateLimit?.configure(queues.rateLimit && rateLimit);
    this.wakeWaiters();
  }

  protected changed(from: CircuitState, to: CircuitState, now: number): void {
    this.core.changed(this, from, to, now);
  }

  protected mayProbe(now: number): boolean {
    return this.core.mayProbe(this, now);
  }

  protected scheduleSilenceStep(ms: number, now: number): void {
    const queues = (this.queues ??= {});
    queues.silenceTimer?.cancel();
    queues.silenceTimer = this.core.timers.set(Math.ceil(ms), now, () => {
      this.stepSilence(performance.now());
      this.wakeWaiters();
    });
  }
}
