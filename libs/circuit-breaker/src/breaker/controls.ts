import type { Directive } from '../circuit/circuit.js';
import type { Trip } from '../circuit/permit.js';
import type { Override } from '../errors/circuit-state.js';
import type { CircuitEntry } from './circuit-entry.js';

/** A gauge's reason to keep a circuit open. */
export interface Hold {
  readonly trip: Trip;
  readonly everyMs: number;
}

type Stop = () => void;

/** What overrides and gauges need of their breaker. */
interface ControlledBreaker {
  readonly root: CircuitEntry;
  readonly keys: { refile(circuit: CircuitEntry, now: number): void } | undefined;
  children(): readonly CircuitEntry[];
}

interface Control {
  override: Override | undefined;
  /** Wall-clock time at which the override was given. */
  forcedAtEpochMs: number;
  /** By the function that stops the gauge. `undefined` while the gauge is low. */
  readonly holds: Map<Stop, Hold | undefined>;
}

/** A breaker's overrides and gauges. The breaker's override beats a key's, and any override beats a gauge. */
export class Controls {
  /** Suppresses events while an override or a gauge's hold propagates to keys and targets. */
  isSpreading = false;
  private readonly controls = new Map<CircuitEntry, Control>();

  constructor(private readonly core: ControlledBreaker) {}

  has(circuit: CircuitEntry): boolean {
    return this.controls.has(circuit);
  }

  /** The override that was set on this very circuit, even if its breaker's beats it. */
  overrideOf(circuit: CircuitEntry): Override | undefined {
    return this.controls.get(circuit)?.override;
  }

  /** Every circuit that has an override of its own. */
  *overrides(): Iterable<[CircuitEntry, Override]> {
    for (const [circuit, { override }] of this.controls) if (override !== undefined) yield [circuit, override];
  }

  /** `undefined` resets. Resetting the breaker's own circuit resets its keys and targets too. */
  force(circuit: CircuitEntry, override: Override | undefined, now: number, forcedAtEpochMs = Date.now()): void {
    if (override === undefined) return this.reset(circuit, now, () => true);
    Object.assign(this.controlOf(circuit), { override, forcedAtEpochMs });
    this.apply(circuit, now);
  }

  /** Ends the overrides of the circuit, and of a breaker's keys and targets. A trip ends only where `closes` says so. */
  reset(circuit: CircuitEntry, now: number, closes: (circuit: CircuitEntry) => boolean): void {
    const isRoot = circuit === this.core.root;
    for (const control of isRoot ? this.controls.values() : [this.controlOf(circuit)]) control.override = undefined;
    if (isRoot) for (const child of this.core.children()) this.spread([child], closes(child), now);
    this.impose(circuit, closes(circuit), now);
  }

  setGauge(circuit: CircuitEntry, gauge: Stop, hold: Hold | undefined, now: number): void {
    this.controlOf(circuit).holds.set(gauge, hold);
    this.apply(circuit, now);
  }

  removeGauge(circuit: CircuitEntry, gauge: Stop, now: number): void {
    if (this.controls.get(circuit)?.holds.delete(gauge)) this.apply(circuit, now);
  }

  /** The key or target is gone, and its gauges go with it. */
  forget(circuit: CircuitEntry): void {
    const gauges = this.controls.get(circuit)?.holds.keys() ?? [];
    this.controls.delete(circuit);
    for (const stop of gauges) stop();
  }

  holdOn(circuit: CircuitEntry): Hold | undefined {
    const holds = [this.core.root, circuit].flatMap((each) => [...(this.controls.get(each)?.holds.values() ?? [])]);
    return holds.find((hold) => hold !== undefined);
  }

  /** Brings keys or targets in line with what is imposed on their breaker. */
  spread(circuits: readonly CircuitEntry[], isReset: boolean, now: number): void {
    this.isSpreading = true;
    for (const circuit of circuits) this.impose(circuit, isReset, now);
    this.isSpreading = false;
  }

  private apply(circuit: CircuitEntry, now: number): void {
    if (circuit === this.core.root) this.spread(this.core.children(), false, now);
    this.impose(circuit, false, now);
  }

  private impose(circuit: CircuitEntry, isReset: boolean, now: number): void {
    const own = this.controls.get(circuit);
    if (own !== undefined && own.override === undefined && own.holds.size === 0) this.controls.delete(circuit);
    const forced = [this.controls.get(this.core.root), own].find((control) => control?.override !== undefined);
    const directive: Directive | undefined = forced?.override ?? this.holdOn(circuit)?.trip;
    const agoMs = forced === undefined ? 0 : Date.now() - forced.forcedAtEpochMs;
    if (isReset || directive !== circuit.directive) circuit.impose(directive, now, agoMs);
    if (circuit.id !== undefined) this.core.keys?.refile(circuit, now);
  }

  private controlOf(circuit: CircuitEntry): Control {
    let control = this.controls.get(circuit);
    if (control === undefined)
      this.controls.set(circuit, (control = { override: undefined, forcedAtEpochMs: 0, holds: new Map() }));
    return control;
  }
}
