import type { FleetView } from '../../metrics/snapshot.js';
import type { Trip } from '../../circuit/permit.js';
import type { BreakerRow, CircuitView, DashboardView, Traffic } from '../api.js';
import { amount, counted, latency, percent, span } from './format.js';

/** Why a circuit opened. */
export function cause({ rule, value, threshold }: Trip): string {
  switch (rule) {
    case 'consecutiveFailures':
      return `${counted(value, 'failure')} in a row (limit ${threshold})`;
    case 'failureCount':
      return `${counted(value, 'failure')} in the window (limit ${threshold})`;
    case 'failureRate':
      return `${percent(value)} of calls failed (limit ${percent(threshold)})`;
    case 'slowCallRate':
      return `${percent(value)} of calls were slow (limit ${percent(threshold)})`;
    case 'averageLatency':
      return `Calls took ${latency(value)} on average (limit ${latency(threshold)})`;
    case 'failureLead':
      return `${amount(value)} more failures than successes (self-tuned limit ${amount(threshold)})`;
    case 'recoveryFailureRate':
      return `${percent(value)} of calls failed while recovering (limit ${percent(threshold)})`;
    case 'recoveryFailures':
      return `${amount(value)} more failures than successes while recovering (limit ${amount(threshold)})`;
    case 'fleet':
      return `Opened by the fleet: ${counted(value, 'instance')} agreed (quorum ${threshold})`;
    case 'gauge':
      return `A gauge reached ${amount(value)} (limit ${amount(threshold)})`;
    case 'retryAfter':
      return `It answered 503 and asked for ${span(value)} of rest`;
    default:
      return `${rule} reached ${amount(value)} (limit ${amount(threshold)})`;
  }
}

/** Why a circuit is not closed. */
export function reason({ state, lastTrip }: CircuitView): string | undefined {
  if (state === 'forced-open' || state === 'forced-closed') return 'Set by an operator';
  return state === 'closed' || lastTrip === null ? undefined : cause(lastTrip);
}

/** What a circuit that is not closed does next. */
export function outlook({ state, retryAfterMs, probes, admitting, lastTrip, fleet }: CircuitView): string | undefined {
  switch (state) {
    case 'open':
      if (lastTrip?.rule === 'gauge') return 'Held until the gauge falls';
      return `Next probe in ${span(Math.ceil(retryAfterMs / 1000) * 1000)}`;
    case 'half-open':
      if (probes > 0) return `${counted(probes, 'probe')} in flight`;
      return fleet?.connected && fleet.state === 'half-open'
        ? 'One instance probes for the fleet'
        : 'The next call is a probe';
    case 'recovering': {
      const limit = admitting?.limit === undefined ? '' : `, ${Math.floor(admitting.limit)} at a time`;
      return admitting && `Admitting ${percent(admitting.share)} of calls${limit}`;
    }
    case 'forced-open':
    case 'forced-closed':
      return 'Holds until reset';
    case 'closed':
      return undefined;
  }
}

/** What is wrong with a breaker, even a closed one. */
export function trouble(row: BreakerRow): string | undefined {
  const { parts, fleet, traffic, standing } = row;
  if (standing !== 'degraded') return reason(row);
  if (parts?.notClosed) return `${parts.notClosed} of ${counted(parts.count, parts.kind)} not closed`;
  if (fleet && fleet.state !== 'closed') return `The fleet's verdict is ${fleet.state}`;
  if (fleet?.connected && fleet.open > 0) return `Open on ${openInstances(fleet)}`;
  return traffic.failures >= traffic.rejected
    ? `${shareOf(traffic, 'failures')} of calls failed in the last 10 s`
    : `${shareOf(traffic, 'rejected')} of calls refused in the last 10 s`;
}

export function attempts({ successes, failures, rejected, ignored }: Traffic): number {
  return successes + failures + rejected + ignored;
}

export function shareOf(traffic: Traffic, outcome: keyof Traffic): string {
  return percent(traffic[outcome] / (attempts(traffic) || 1));
}

export function fleetView(fleet: FleetView): string {
  if (!fleet.connected) return 'Out of touch with the fleet, so this instance decides alone';
  // A forced circuit has no vote, so there is nothing to count.
  if (fleet.state.startsWith('forced-')) return `Fleet: ${fleet.state} on every instance`;
  return `Fleet: ${fleet.state}${fleet.open > 0 ? `, open on ${openInstances(fleet)}` : ''}`;
}

/** Which instances a control affects. */
export function reach({ detail, instance }: DashboardView): string {
  if (!detail?.fleet) return `this instance only (${instance})`;
  return detail.fleet.connected
    ? 'every instance that shares its state'
    : `this instance now (${instance}), and the others once it is back in touch with them`;
}

function openInstances({ open, instances }: FleetView): string {
  return `${open} of ${counted(instances, 'calling instance')}`;
}
