import { breakerLabel } from '../config/problems.js';
import { resolveBreaker } from '../config/resolve.js';
import type { Layer } from '../config/schema.js';
import type { BreakerSettings } from '../config/settings.js';
import type { CircuitState } from '../errors/circuit-state.js';
import { RetryBudget } from '../limits/retry-budget.js';
import type { EventDetails } from '../metrics/events.js';
import { Latency } from '../metrics/latency.js';
import { Meter } from '../metrics/meter.js';
import type { Timers } from '../timers/timers.js';
import type { AppServices } from './app-services.js';
import { CircuitEntry, type CircuitOwner } from './circuit-entry.js';
import { Controls } from './controls.js';
import { Keys } from './keys.js';
import { Pool } from './pool.js';
import { takeSnapshot } from './take-snapshot.js';

/** What a test makes an attempt suffer: first the delay, then the failure if there is one, or else the real work. */
export interface Fault {
  readonly delayMs: number;
  readonly failure: { readonly error: unknown } | undefined;
}

/** The state of one breaker. The parts that its options do not ask for are never made. */
export class BreakerCore implements CircuitOwner {
  settings: BreakerSettings;
  /** How messages name the breaker. */
  readonly label: string;
  readonly timers: Timers;
  readonly root: CircuitEntry;
  readonly latency = new Latency();
  readonly meter = new Meter();
  readonly budget = new RetryBudget();
  readonly controls: Controls = new Controls(this);
  keys: Keys | undefined = undefined;
  pool: Pool | undefined = undefined;
  /** One callback for each call that waits to retry. It ends the wait if no circuit is left to try. */
  backoffs: Set<() => void> | undefined = undefined;
  /** Its attempts always know the calls inside them. Set by the HTTP module, whose requests must count once. */
  tracksInnerCalls = false;
  /** Set by the HTTP module on the breaker that it gives a key for each host. */
  keysAreHosts = false;
  /** Asked before each attempt runs. Set by the testing kit. */
  drawFault: ((circuit: CircuitEntry) => Fault | undefined) | undefined = undefined;

  private readonly kindNames = new WeakMap<object, string>();
  private wrapped = 0;

  constructor(
    readonly name: string,
    readonly runtime: AppServices,
    /** Merged from every level but the method's. A new object after each change. */
    public options: Layer,
  ) {
    this.label = breakerLabel(name);
    this.timers = runtime.timers;
    this.settings = resolveBreaker(options);
    this.root = new CircuitEntry(this, undefined);
    this.configurePool();
  }

  /** Keeps states, overrides and calls in flight. */
  configure(options: Layer): void {
    this.options = options;
    this.settings = resolveBreaker(options);
    const circuits = [this.root, ...this.children()];
    for (const circuit of circuits) circuit.configure(this.settings);
    this.configurePool();
    for (const circuit of circuits) circuit.configureLimits(this.settings);
  }

  /** The circuit for a key, made if need be. In a pool, a key names a target. */
  circuit(key: string | undefined, now: number): CircuitEntry {
    if (key === undefined) return this.root;
    return this.pool?.get(key) ?? (this.keys ??= new Keys(this)).use(key, now);
  }

  peek(key: string | undefined): CircuitEntry | undefined {
    return key === undefined ? this.root : (this.pool ?? this.keys)?.peek(key);
  }

  /** Each function given to `wrap` is a kind of call, also if another has its name. */
  kindNameOf(fn: { readonly name: string }): string {
    if (!this.kindNames.has(fn)) this.kindNames.set(fn, `${fn.name || 'function'} #${++this.wrapped}`);
    return this.kindNames.get(fn)!;
  }

  /** Every key or target. */
  children(): readonly CircuitEntry[] {
    return this.pool?.targets ?? this.keys?.all() ?? [];
  }

  representative(circuit: CircuitEntry, now: number): CircuitEntry {
    const isPool = circuit === this.root && this.pool !== undefined && circuit.directive === undefined;
    return isPool ? this.pool!.best(now) : circuit;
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
    if (circuit.id !== undefined) this.keys?.refile(circuit.home, now);
    this.wakeWaiters(circuit);
    if (this.controls.isSpreading) return;
    if (to === 'open') circuit.counts.add('opens');
    this.meter.changed(to);
    const snapshot = takeSnapshot(this, circuit, now);
    if (circuit === circuit.home) this.runtime.fleet?.changed(circuit, from, to, now);
    this.runtime.log.transition(from, snapshot);
    this.emit(circuit, { type: 'state-change', from, to, snapshot });
    if (to === 'open' || to === 'forced-open') this.reconsiderBackoffs();
  }

  emit(circuit: CircuitEntry, details: EventDetails): void {
    this.runtime.emit(Object.assign(details, circuit.origin));
  }

  wakeWaiters(circuit: CircuitEntry): void {
    circuit.home.wakeWaiters();
    if (this.pool !== undefined) this.root.wakeWaiters();
  }

  /** For an app that has begun to close. */
  endWaits(): void {
    this.reconsiderBackoffs();
    for (const circuit of [this.root, ...this.children()]) circuit.wakeWaiters();
  }

  private reconsiderBackoffs(): void {
    for (const reconsider of this.backoffs ?? []) reconsider();
  }

  private configurePool(): void {
    const { targets, maxKeys } = this.settings;
    const now = performance.now();
    if (targets === undefined) {
      this.pool?.configure([], now);
      this.pool = undefined;
      this.keys?.trim(maxKeys, now);
    } else {
      for (const key of this.keys?.apart() ?? []) this.controls.forget(key);
      this.keys = undefined;
      (this.pool ??= new Pool(this)).configure(targets, now);
    }
  }
}
