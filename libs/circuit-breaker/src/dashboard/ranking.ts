import type { CircuitState } from '../errors/circuit-state.js';
import type { BreakerRow, CircuitView, Pulse, Standing, Traffic } from './api.js';

const WORST_FIRST: readonly Standing[] = ['refusing', 'recovering', 'degraded', 'forced', 'healthy'];

// Open and half-open rank alike, or rows would change places with every probe.
const STANDINGS: Record<CircuitState, Standing> = {
  open: 'refusing',
  'half-open': 'refusing',
  'forced-open': 'refusing',
  recovering: 'recovering',
  'forced-closed': 'forced',
  closed: 'healthy',
};

export function isRefusing(state: CircuitState): boolean {
  return STANDINGS[state] === 'refusing';
}

export type Ranked = Pick<BreakerRow, 'name' | 'standing' | 'critical' | 'traffic'>;

/** What can be wrong with a breaker or a host that is closed. */
interface Signs extends Pulse, Partial<Pick<BreakerRow, 'parts' | 'recentRefusals' | 'targetsHeldBack'>> {
  kindsNotClosed: number;
  degradedHosts?: number;
}

export function standingOfState(state: CircuitState): Standing {
  return STANDINGS[state];
}

export function standingOf(
  { state, override, fleet }: Pick<CircuitView, 'state' | 'override' | 'fleet'>,
  signs: Signs,
): Standing {
  const {
    parts,
    traffic,
    recentRefusals = {},
    unansweredMs,
    isSlow,
    kindsNotClosed,
    targetsHeldBack,
    degradedHosts,
  } = signs;
  // A pool whose best target is forced closed has that state, though nobody forced the pool.
  if (state === 'forced-closed' && override === undefined) return 'degraded';
  if (state !== 'closed') return STANDINGS[state];
  const isOpenElsewhere = fleet !== undefined && (fleet.state !== 'closed' || (fleet.connected && fleet.open > 0));
  const areCallsSuffering =
    badTenths(traffic) > 0 || unansweredMs !== undefined || isSlow || 'overloaded' in recentRefusals;
  const isPartInTrouble = [parts?.notClosed, kindsNotClosed, targetsHeldBack?.length, degradedHosts].some(Boolean);
  return isPartInTrouble || isOpenElsewhere || areCallsSuffering ? 'degraded' : 'healthy';
}

export function countStandings(rows: readonly RankedCircuit[]): Record<Standing, number> {
  const counts = { refusing: 0, recovering: 0, degraded: 0, forced: 0, healthy: 0 };
  for (const { standing } of rows) counts[standing]++;
  return counts;
}

const byName = new Intl.Collator('en', { numeric: true }).compare;

export function worstBreakerFirst(one: Ranked, other: Ranked): number {
  return (
    WORST_FIRST.indexOf(one.standing) - WORST_FIRST.indexOf(other.standing) ||
    Number(other.critical) - Number(one.critical) ||
    (one.standing === 'degraded' ? badTenths(other.traffic) - badTenths(one.traffic) : 0) ||
    byName(one.name, other.name)
  );
}

export interface RankedCircuit {
  readonly name: string;
  readonly standing: Standing;
}

export function worstCircuitFirst(one: RankedCircuit, other: RankedCircuit): number {
  return WORST_FIRST.indexOf(one.standing) - WORST_FIRST.indexOf(other.standing) || byName(one.name, other.name);
}

/** The share of attempts that failed or were refused. Coarse, so that noise does not reorder the list. */
function badTenths({ successes, failures, rejected }: Traffic): number {
  return Math.floor((10 * (failures + rejected)) / (successes + failures + rejected || 1));
}
