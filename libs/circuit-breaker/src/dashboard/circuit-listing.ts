import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { takeSnapshot } from '../breaker/take-snapshot.js';
import { toKey } from '../config/key.js';
import type { BreakerDetail, Standing } from './api.js';
import { circuitView, targetLabels } from './circuits.js';
import { hostView, type HostReading } from './hosts.js';
import { standingOfState, worstCircuitFirst, type RankedCircuit } from './ranking.js';

interface Part extends RankedCircuit {
  readonly circuit: CircuitEntry;
}

const KEYS_PER_PAGE = 20;
const TARGETS_PER_PAGE = 100;

/**
 * One page of a breaker's hosts, keys or targets. The order depends on standings and names only, so it seldom changes.
 * A page beyond the last gives the last, because keys close while someone is reading.
 */
export function listCircuits(
  core: BreakerCore,
  hosts: readonly HostReading[] | undefined,
  search: string,
  wantedPage: number,
): Pick<BreakerDetail, 'circuits' | 'listing'> {
  const now = performance.now();
  const labels = targetLabels(core);
  const isPool = core.pool !== undefined;
  const exactName = isPool ? search : toKey(search, core.label);
  const wanted = search.trim().toLowerCase();

  const all: readonly (Part | HostReading)[] =
    hosts ??
    (isPool || search !== '' ? core.children() : keysInTrouble(core, now)).map((circuit) => ({
      circuit,
      name: labels.get(circuit.id!) ?? circuit.id!,
      standing: standingOfPart(circuit, now),
    }));
  const matches = all
    .filter(({ name }) => name === exactName || name.toLowerCase().includes(wanted))
    .sort(
      (one, other) =>
        Number(other.name === exactName) - Number(one.name === exactName) || worstCircuitFirst(one, other),
    );

  const perPage = isPool ? TARGETS_PER_PAGE : KEYS_PER_PAGE;
  const pages = Math.max(1, Math.ceil(matches.length / perPage));
  const page = Math.min(wantedPage, pages);
  return {
    circuits: matches
      .slice((page - 1) * perPage, page * perPage)
      .map((part) =>
        'pulse' in part ? hostView(core, part) : circuitView(core, takeSnapshot(core, part.circuit, now), labels),
      ),
    listing: { search, hasExactMatch: matches[0]?.name === exactName, matches: matches.length, page, pages },
  };
}

function keysInTrouble({ keys }: BreakerCore, now: number): CircuitEntry[] {
  return keys?.apart().filter((key) => standingOfPart(key, now) !== 'healthy') ?? [];
}

function standingOfPart(circuit: CircuitEntry, now: number): Standing {
  const state = circuit.stateAt(now);
  return state === 'closed' && circuit.kindsNotClosed(now).length > 0 ? 'degraded' : standingOfState(state);
}
