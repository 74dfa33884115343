import { groupBy } from 'es-toolkit';
import type { Incident } from './api.js';

/** Each sort has room of its own, so that keys, targets and kinds cannot push out a breaker's incident. */
const ROOM = { breaker: 50, target: 20, key: 20, kind: 20 };

/** Every incident that lasts, and those that ended last. */
export class IncidentList {
  private readonly ongoing = new Set<Incident>();
  private ended: Incident[] = [];

  begin(incident: Incident): void {
    this.ongoing.add(incident);
  }

  end(incident: Incident): void {
    this.ongoing.delete(incident);
    this.ended = thoseThatFit([incident, ...this.ended]);
  }

  /** Newest first. Room goes to the incidents that last, from the one that cost the most calls, and then to the rest. */
  list(): Incident[] {
    const ongoing = [...this.ongoing].sort((one, other) => lostCalls(other) - lostCalls(one) || other.id - one.id);
    return thoseThatFit([...ongoing, ...this.ended]).sort((one, other) => other.id - one.id);
  }
}

export function lostCalls({ counts }: Incident): number {
  return counts.rejected + counts.failures;
}

function thoseThatFit(incidents: Incident[]): Incident[] {
  return Object.values(groupBy(incidents, sortOf)).flatMap((peers) => peers.slice(0, ROOM[sortOf(peers[0]!)]));
}

function sortOf({ key, target, kind }: Incident): keyof typeof ROOM {
  if (kind !== undefined) return 'kind';
  return key !== undefined ? 'key' : target !== undefined ? 'target' : 'breaker';
}
