import type { Directive } from '../circuit/circuit.js';
import type { Trip } from '../circuit/ticket.js';
import type { Override } from '../errors/circuit-state.js';
import type { Branch } from './branch.js';
import type { Engine } from './engine.js';

/** A gauge's reason to keep a circuit open. */
export interface Hold {
  readonly trip: Trip;
  readonly everyMs: number;
}

type Stop = () => void;

interface Control {
  override: Override | undefined;
  /** By the function that stops the gauge. `undefined` while the gauge is low. */
  readonly holds: Map<Stop, Hold | undefined>;
}

/** A breaker's overrides and gauges. The breaker's override beats a key's, and any override beats a gauge. */
export class Controls {
  /** While set, keys and targets are only following their breaker, which is no news. */
  spreading = false;
  /** Each ends one gauge's readings, and leaves its hold. */
  readonly readers = new Set<Stop>();
  private readonly controls = new Map<Branch, Control>();

  constructor(private readonly engine: Engine) {}

  has(branch: Branch): boolean {
    return this.controls.has(branch);
  }

  /** `undefined` resets. Resetting the breaker's own circuit resets its keys and targets too. */
  force(branch: Branch, override: Override | undefined, now: number): void {
    const isReset = override === undefined;
    this.controlOf(branch).override = override;
    if (isReset && branch === this.engine.root)
      for (const control of this.controls.values()) control.override = undefined;
    this.apply(branch, isReset, now);
  }

  setGauge(branch: Branch, gauge: Stop, hold: Hold | undefined, now: number): void {
    this.controlOf(branch).holds.set(gauge, hold);
    this.apply(branch, false, now);
  }

  removeGauge(branch: Branch, gauge: Stop, now: number): void {
    if (this.controls.get(branch)?.holds.delete(gauge)) this.apply(branch, false, now);
  }

  /** The key or target is gone, and its gauges go with it. */
  forget(branch: Branch): void {
    const gauges = this.controls.get(branch)?.holds.keys() ?? [];
    this.controls.delete(branch);
    for (const stop of gauges) stop();
  }

  /** For an app that is about to close the queues and connections that its gauges read. */
  stopReading(): void {
    for (const stop of this.readers) stop();
  }

  holdOn(branch: Branch): Hold | undefined {
    const holds = [this.engine.root, branch].flatMap((each) => [...(this.controls.get(each)?.holds.values() ?? [])]);
    return holds.find((hold) => hold !== undefined);
  }

  /** Brings keys or targets in line with what is imposed on their breaker. */
  spread(branches: readonly Branch[], isReset: boolean, now: number): void {
    this.spreading = true;
    for (const branch of branches) this.impose(branch, isReset, now);
    this.spreading = false;
  }

  private apply(branch: Branch, isReset: boolean, now: number): void {
    if (branch === this.engine.root) this.spread(this.engine.children(), isReset, now);
    this.impose(branch, isReset, now);
  }

  private impose(branch: Branch, isReset: boolean, now: number): void {
    const own = this.controls.get(branch);
    if (own !== undefined && own.override === undefined && own.holds.size === 0) this.controls.delete(branch);
    const directive: Directive | undefined =
      this.controls.get(this.engine.root)?.override ?? own?.override ?? this.holdOn(branch)?.trip;
    if (isReset || directive !== branch.directive) branch.impose(directive, now);
    if (branch.id !== undefined) this.engine.keys?.refile(branch, now);
  }

  private controlOf(branch: Branch): Control {
    let control = this.controls.get(branch);
    if (control === undefined) this.controls.set(branch, (control = { override: undefined, holds: new Map() }));
    return control;
  }
}
