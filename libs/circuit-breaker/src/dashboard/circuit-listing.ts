import type { BreakerCore } from '../breaker/breaker-core.js';
import { keysNotClosed, takeSnapshot } from '../breaker/take-snapshot.js';
import { toKey } from '../config/key.js';
import type { BreakerDetail } from './api.js';
import { circuitView, targetLabels } from './circuits.js';
import { worstCircuitFirst } from './ranking.js';

const KEYS_PER_PAGE = 20;
const TARGETS_PER_PAGE = 100;

/**
 * One page of a breaker's keys or targets. The order depends on states and names only, so calls do not change it.
 * A page beyond the last gives the last, because keys close while someone is reading.
 */
export function listCircuits(
  core: BreakerCore,
  search: string,
  wantedPage: number,
): Pick<BreakerDetail, 'circuits' | 'listing'> {
  const now = performance.now();
  const labels = targetLabels(core);
  const isPool = core.pool !== undefined;
  const exactName = isPool ? search : toKey(search, core.label);
  const wanted = search.trim().toLowerCase();

  const matches = (isPool || search !== '' ? core.children() : keysNotClosed(core, now))
    .map((circuit) => ({ circuit, name: labels.get(circuit.id!) ?? circuit.id! }))
    .filter(({ name }) => name === exactName || name.toLowerCase().includes(wanted))
    .map(({ circuit, name }) => ({ circuit, name, state: circuit.stateAt(now), isExact: name === exactName }))
    .sort((one, other) => Number(other.isExact) - Number(one.isExact) || worstCircuitFirst(one, other));

  const perPage = isPool ? TARGETS_PER_PAGE : KEYS_PER_PAGE;
  const pages = Math.max(1, Math.ceil(matches.length / perPage));
  const page = Math.min(wantedPage, pages);
  return {
    circuits: matches
      .slice((page - 1) * perPage, page * perPage)
      .map(({ circuit }) => circuitView(core, takeSnapshot(core, circuit, now), labels)),
    listing: { search, hasExactMatch: matches[0]?.isExact ?? false, matches: matches.length, page, pages },
  };
}
