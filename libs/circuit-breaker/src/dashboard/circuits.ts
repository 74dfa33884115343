import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { hideLogin } from '../metrics/log.js';
import type { BreakerSnapshot } from '../metrics/snapshot.js';
import type { BreakerDetail, CircuitId, CircuitView } from './api.js';
import { isRefusing } from './ranking.js';

/** How each of a pool's targets is shown and addressed. Those that differ only in their login are numbered. */
export function targetLabels({ pool }: BreakerCore): Map<string, string> {
  const seen = new Map<string, number>();
  return new Map(
    pool?.targets.map(({ id }) => {
      const label = hideLogin(id!);
      const place = (seen.get(label) ?? 0) + 1;
      seen.set(label, place);
      return [id!, place === 1 ? label : `${label} (${place})`];
    }),
  );
}

export function idOf(core: BreakerCore, { id }: CircuitEntry, labels = targetLabels(core)): CircuitId {
  if (id === undefined) return {};
  return core.pool === undefined ? { key: id } : { target: labels.get(id) };
}

export function circuitView(core: BreakerCore, snapshot: BreakerSnapshot, labels = targetLabels(core)): CircuitView {
  const { targets, keys, ...rest } = snapshot;
  const view: CircuitView = rest;
  const circuit = core.peek(view.key ?? view.target);
  if (view.target !== undefined) view.target = labels.get(view.target) ?? hideLogin(view.target);
  view.kinds &&= view.kinds.map((kind) => circuitView(core, kind, labels));
  // A kind has no controls of its own.
  if (circuit === undefined || view.kind !== undefined) return view;
  view.override = core.controls.overrideOf(circuit);
  if (core.controls.holdOn(circuit) !== undefined) view.heldByGauge = true;
  return view;
}

export function targetsInUse(core: BreakerCore): BreakerDetail['targetsInUse'] {
  const now = performance.now();
  const labels = targetLabels(core);
  return core.pool?.targets.filter((target) => !isRefusing(target.stateAt(now))).map(({ id }) => labels.get(id!)!);
}

const LISTED_OVERRIDES = 20;

/** The overrides of a breaker's keys or targets. */
export function overridesWithin(core: BreakerCore): BreakerDetail['overrides'] {
  const labels = targetLabels(core);
  const overrides = [...core.controls.overrides()].filter(([circuit]) => circuit !== core.root);
  return {
    count: overrides.length,
    circuits: overrides
      .slice(0, LISTED_OVERRIDES)
      .map(([circuit, override]) => ({ ...idOf(core, circuit, labels), override })),
  };
}
