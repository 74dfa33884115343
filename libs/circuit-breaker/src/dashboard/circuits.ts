import type { BreakerCore } from '../breaker/breaker-core.js';
import { hideLogin } from '../metrics/log.js';
import type { BreakerSnapshot } from '../metrics/snapshot.js';
import type { CircuitView } from './api.js';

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

export function circuitView(snapshot: BreakerSnapshot, labels?: Map<string, string>): CircuitView {
  const { targets, keys, ...view } = snapshot;
  if (view.target !== undefined) view.target = labels?.get(view.target) ?? hideLogin(view.target);
  return view;
}
