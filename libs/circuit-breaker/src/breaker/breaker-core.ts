import type { CircuitState } from '../errors/circuit-state.js';
import { breakerLabel } from '../config/problems.js';
import { resolveBreaker } from '../config/resolve.js';
import type { Layer } from '../config/schema.js';
import type { BreakerSettings } from '../config/settings.js';
import { Bulkhead } from '../limits/bulkhead.js';
import { RateLimit } from '../limits/rate-limit.js';
import { RetryBudget } from '../limits/retry-budget.js';
import { CircuitEntry } from './circuit-entry.js';
import { Controls } from './controls.js';
import type { Fault } from '../pipeline/fault.js';
import { Keys } from './keys.js';
import { Latency } from '../metrics/latency.js';
import { Meter } from '../metrics/meter.js';
import { Pool } from './pool.js';
import type { Runtime } from './runtime.js';
import { takeSnapshot } from './take-snapshot.js';

/** A call that waits to retry. */
export interface BackingOff {
  /** Gives up if no circuit is left to try. */
  reconsider(now: number): void;
}

/** The parts of one breaker. Those that its options do not ask for are never made. */
export class BreakerCore {
  settings: BreakerSettings;
  /** How messages name the breaker. */
  readonly label: string;
  readonly root: CircuitEntry;
  readonly latency = new Latency();
  readonly meter = new Meter();
  readonly budget = new RetryBudget();
  readonly controls: Controls = new Controls(this);
  keys: Keys | undefined = undefined;
  pool: Pool | undefined = undefined;
  rateLimit: RateLimit | undefined = undefined;
  bulkhead: Bulkhead | undefined = undefined;
  backingOff: Set<BackingOff> | undefined = undefined;
  /** Asked before each attempt runs. Set by the testing kit. */
  drawFault: ((circuit: CircuitEntry) => Fault | undefined) | undefined = undefined;

  constructor(
    readonly name: string,
    readonly runtime: Runtime,
    /** Merged from every level but the method's. A new object after each change. */
    public options: Layer,
  ) {
    this.label = breakerLabel(name);
    this.settings = resolveBreaker(options);
    this.root = new CircuitEntry(this, undefined);
    this.fitParts();
  }

  /** Keeps states, overrides and calls in flight. */
  configure(options: Layer): void {
    this.options = options;
    this.settings = resolveBreaker(options);
    for (const circuit of [this.root, ...this.children()]) circuit.configure(this.settings);
    this.fitParts();
  }

  /** The circuit for a key, made if need be. In a pool, a key names a target. */
  circuit(key: string | undefined, now: number): CircuitEntry {
    if (key === undefined) return this.root;
    return this.pool?.get(key) ?? (this.keys ??= new Keys(this)).use(key, now);
  }

  peek(key: string | undefined): CircuitEntry | undefined {
    return key === undefined ? this.root : (this.pool ?? this.keys)?.peek(key);
  }

  /** Every key or target. */
  children(): readonly CircuitEntry[] {
    return this.pool?.targets ?? this.keys?.all() ?? [];
  }

  /** The circuit whose state stands for `branch`. Only a pool's is another: its best target. */
  representative(circuit: CircuitEntry, now: number): CircuitEntry {
    return circuit === this.root && this.pool !== undefined && circuit.directive === undefined
      ? this.pool.best(now)
      : circuit;
  }

  /** Whether the circuit, or for a pool each of its targets, would refuse any call. */
  refusesAll(circuit: CircuitEntry, now: number): boolean {
    if (this.settings.observeOnly) return false;
    const circuits = circuit === this.root && this.pool !== undefined ? this.pool.targets : [circuit];
    return circuits.every((each) => each.refusesAll(now));
  }

  /** Introduces a new key or target. */
  adopt(circuit: CircuitEntry, now: number): void {
    if (this.root.directive !== undefined) this.controls.spread([circuit], false, now);
    this.runtime.fleet?.added(circuit);
  }

  changed(circuit: CircuitEntry, from: CircuitState, to: CircuitState, now: number): void {
    if (circuit.id !== undefined) this.keys?.refile(circuit, now);
    if (this.controls.spreading) return;
    if (to === 'open') circuit.counts.add('opens');
    this.meter.changed(to);
    const snapshot = takeSnapshot(circuit, now);
    this.runtime.fleet?.changed(circuit, from, to, now);
    this.runtime.log.transition(from, snapshot);
    circuit.emit({ type: 'state-change', from, to, snapshot });
    if (to === 'open' || to === 'forced-open') this.stopRetries(now);
  }

  /** Ends the backoff of calls that can no longer be retried. */
  stopRetries(now = performance.now()): void {
    for (const call of this.backingOff ?? []) call.reconsider(now);
  }

  private fitParts(): void {
    const { name, settings } = this;
    const { timers } = this.runtime;
    const now = performance.now();

    if (settings.targets === undefined) {
      this.pool?.configure([], now);
      this.pool = undefined;
      this.keys?.trim(settings.maxKeys, now);
    } else {
      for (const key of this.keys?.apart() ?? []) this.controls.forget(key);
      this.keys = undefined;
      (this.pool ??= new Pool(this)).configure(settings.targets, now);
    }

    // A limit that is switched off lets its queue go, which starts calls: so it comes last.
    const { rateLimit, bulkhead } = this;
    this.rateLimit = settings.rateLimit && (rateLimit ?? new RateLimit(name, timers));
    this.bulkhead = settings.bulkhead && (bulkhead ?? new Bulkhead(name, timers));
    (this.bulkhead ?? bulkhead)?.configure(settings.bulkhead);
    (this.rateLimit ?? rateLimit)?.configure(settings.rateLimit);
  }
}
