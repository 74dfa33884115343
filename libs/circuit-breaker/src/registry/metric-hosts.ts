import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { count, type Validator } from '../config/values.js';

export const DEFAULT_MAX_HOSTS = 50;
export const maxHostsSchema: Validator<number> = count(0, 10_000);

/** A host is in use, or failing, for this long after a scrape has found it so. It is long, so that series seldom change. */
const RECENT_MS = 600_000;
/** Calls that pile up show a slow or hung host before any of them fails. */
const PILE = 10;

/** What the scrapes have seen of a host. */
interface Activity {
  attempts: number;
  failures: number;
  usedAt: number;
  struggledAt: number;
}

/** Decides which hosts have series of their own. A host keeps its place until one that matters more needs it. */
export class HostChoice {
  private readonly activities = new WeakMap<CircuitEntry, Activity>();
  private chosen = new Set<string>();

  constructor(private readonly most: number) {}

  of(core: BreakerCore, now: number): CircuitEntry[] {
    if (!core.keysAreHosts || this.most === 0) return [];
    const hosts = core
      .children()
      .map((host) => ({ host, rank: this.rank(host, now), hasPlace: Number(this.chosen.has(host.id!)) }))
      .sort((one, other) => other.rank - one.rank || other.hasPlace - one.hasPlace)
      .slice(0, this.most)
      .map(({ host }) => host);
    this.chosen = new Set(hosts.map(({ id }) => id!));
    return hosts;
  }

  /** Hosts in use come first. Then it counts whether a circuit is not closed, and last whether calls fail or pile up. */
  private rank(host: CircuitEntry, now: number): number {
    const { successes, failures, ignored, rejected, inFlight, queued } = host.counts;
    const attempts = successes + failures + ignored + rejected;
    const seen = this.activities.get(host) ?? { attempts: 0, failures: 0, usedAt: -Infinity, struggledAt: -Infinity };
    if (attempts > seen.attempts || inFlight + queued > 0) seen.usedAt = now;
    if (failures > seen.failures || inFlight + queued >= PILE) seen.struggledAt = now;
    this.activities.set(host, Object.assign(seen, { attempts, failures }));

    const isNotClosed = host.stateAt(now) !== 'closed' || host.kindsNotClosed(now).length > 0;
    return (
      (now - seen.usedAt < RECENT_MS ? 4 : 0) + (isNotClosed ? 2 : 0) + (now - seen.struggledAt < RECENT_MS ? 1 : 0)
    );
  }
}
