import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { takeSnapshot } from '../breaker/take-snapshot.js';
import type { HostView, Pulse } from './api.js';
import { circuitView } from './circuits.js';
import { standingOf, worstCircuitFirst, type RankedCircuit } from './ranking.js';
import type { Sampler } from './sampler.js';

/** What it takes to rank a host. There may be a thousand, so only those on show get a snapshot. */
export interface HostReading extends RankedCircuit {
  readonly circuit: CircuitEntry;
  readonly pulse: Pulse;
}

/** Every host of a breaker, worst first. */
export function readHosts(core: BreakerCore, sampler: Sampler): HostReading[] {
  const now = performance.now();
  return core
    .children()
    .map((circuit): HostReading => {
      const state = circuit.stateAt(now);
      const pulse = sampler.pulse(circuit);
      const override = core.controls.overrideOf(core.root) ?? core.controls.overrideOf(circuit);
      const standing = standingOf(
        { state, override, fleet: core.runtime.fleet?.view(circuit) },
        { ...pulse, kindsNotClosed: circuit.kindsNotClosed(now).length },
      );
      return { circuit, name: circuit.id!, pulse, standing };
    })
    .sort(worstCircuitFirst);
}

export function hostView(core: BreakerCore, { circuit, pulse, standing }: HostReading): HostView {
  return { ...circuitView(core, takeSnapshot(core, circuit, performance.now())), ...pulse, standing };
}
