// A circuit's state, its cause and what comes next, in plain words.
import { describeTrip } from '../../metrics/describe-trip.js';
import type { FleetView, HeldBack } from '../../metrics/snapshot.js';
import type { BreakerRow, CircuitView, DashboardView, HostView, Incident, Pulse, Refusals, Standing } from '../api.js';
import { amount, counted, dateAndAge, facts, latency, percent, span, visible } from './format.js';
import { reasonsFor } from './refusals.js';
import { attempts, shareOf } from './traffic.js';

type State = CircuitView['state'];

const MEANINGS: Record<State, string> = {
  closed: 'Calls go through',
  open: 'Calls are refused',
  'half-open': 'Calls are refused, except for test calls (probes)',
  recovering: 'Calls are being let back in',
  'forced-open': 'Every call is refused',
  'forced-closed': 'Calls go through, however many fail',
};

const STANDINGS: [Standing, string][] = [
  ['refusing', 'open'],
  ['recovering', 'recovering'],
  ['degraded', 'degraded'],
  ['forced', 'forced closed'],
  ['healthy', 'healthy'],
];

export function stateName(state: State): string {
  return state.replace('forced-', 'forced ');
}

/** What a breaker's state means for its callers. */
export function meaning({ state, standing, observeOnly, lastTrip, parts, heldByGauge }: BreakerRow): string {
  if (observeOnly && (standing === 'refusing' || standing === 'recovering')) {
    return 'Calls would be refused, but this breaker only observes';
  }
  if (state === 'recovering' && lastTrip?.rule === 'queueing') return 'Calls are being limited';
  // Keys trip by themselves, so only what is imposed on the breaker reaches them.
  const sparesKeys = parts?.kind === 'key' && !state.startsWith('forced-') && !heldByGauge;
  return sparesKeys && state !== 'closed' ? MEANINGS[state].replace('Calls', 'Calls with no key') : MEANINGS[state];
}

/** Why a circuit is not closed. */
export function reason({ state, lastTrip }: CircuitView): string | undefined {
  if (state === 'forced-open' || state === 'forced-closed') return 'Set by an operator';
  return state === 'closed' || lastTrip === null ? undefined : cause(lastTrip);
}

export function cause(trip: NonNullable<Incident['trip']>): string {
  const text = describeTrip(trip);
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function failureName({ name, code, status }: NonNullable<Incident['failure']>): string {
  // The status of our own timeout is what we would answer. The dependency sent none.
  if (code === 'CALL_TIMEOUT') return 'a timeout';
  return [status !== undefined && `status ${status}`, code].filter(Boolean).join(', ') || (name ?? 'no details');
}

/** When a circuit's present condition began. An outage is dated by its first trip, whatever has happened since. */
export function beginning({ state, since, outageSince }: CircuitView, now: number): string {
  if (state === 'closed') return `Closed since ${dateAndAge(since, now)}`;
  if (state === 'forced-open' || state === 'forced-closed') return `Forced on ${dateAndAge(since, now)}`;
  return `Tripped on ${dateAndAge(outageSince ?? since, now)}`;
}

/** What a circuit does next, and how many calls wait meanwhile. */
export function outlook(circuit: CircuitView): string {
  return facts(nextStep(circuit), circuit.queued > 0 && `${counted(circuit.queued, 'call')} waiting`);
}

function nextStep({ state, retryAfterMs, probes, admitting, heldByGauge, fleet }: CircuitView): string | undefined {
  switch (state) {
    case 'open':
      if (heldByGauge) return 'Held until the gauge falls';
      return `Next probe in ${span(Math.ceil(retryAfterMs / 1000) * 1000)}`;
    case 'half-open':
      if (probes > 0) return `Waiting for an answer to ${counted(probes, 'probe')}`;
      return fleet?.connected && fleet.state === 'half-open'
        ? 'One instance probes for the fleet'
        : 'The next call is a probe';
    case 'recovering':
      return admitting && `Admitting ${percent(admitting.share)} of calls${pace(admitting.limit)}`;
    case 'forced-open':
    case 'forced-closed':
      return 'Holds until reset';
    case 'closed':
      return undefined;
  }
}

function pace(limit: number | undefined): string {
  if (limit === undefined) return '';
  return limit < 1 ? ', one at a time with pauses between them' : `, ${Math.floor(limit)} at a time`;
}

/** What a breaker's keys or targets are called. */
export function partName({ hosts, parts }: BreakerRow): string {
  return hosts ? 'host' : (parts?.kind ?? 'key');
}

/** The standings that occur, worst first, such as `2 open` or, with a noun, `2 hosts open`. */
export function tally(counts: Record<Standing, number>, noun?: string): { standing: Standing; text: string }[] {
  return STANDINGS.filter(([standing]) => counts[standing] > 0).map(([standing, label]) => ({
    standing,
    text: `${noun ? counted(counts[standing], noun) : counts[standing].toLocaleString('en')} ${label}`,
  }));
}

/** The standings of all breakers, and of the hosts that are not healthy, worst first. */
export function overallTally({ counts, hostCounts }: DashboardView): ReturnType<typeof tally> {
  const all = [...tally(counts), ...tally({ ...hostCounts, healthy: 0 }, 'host')];
  return STANDINGS.flatMap(([standing]) => all.filter((each) => each.standing === standing));
}

/** What is wrong with a breaker, even a closed one. */
export function trouble(row: BreakerRow): string | undefined {
  const { parts, hosts, standing, kindsNotClosed, targetsHeldBack: [heldBack, ...alsoHeld] = [] } = row;
  if (standing !== 'degraded') return reason(row);
  const unwellHosts = hosts ? tally({ ...hosts.counts, healthy: 0 }, 'host') : [];
  if (unwellHosts.length > 0) return unwellHosts.map(({ text }) => text).join(', ');
  return (
    delay(row) ??
    (facts(
      parts && parts.notClosed > 0 && `${parts.notClosed} of ${counted(parts.count, parts.kind)} not closed`,
      kindsNotClosed > 0 && `${counted(kindsNotClosed, 'kind of call fails', 'kinds of call fail')} alone`,
      heldBack && `${visible(heldBack.target)} is held back: ${whyHeldBack(heldBack)}`,
      alsoHeld.length > 0 && `${counted(alsoHeld.length, 'more target')} held back`,
    ) ||
      otherTrouble(row, row.recentRefusals))
  );
}

/** What is wrong with a host, even a closed one. */
export function hostTrouble(host: HostView): string | undefined {
  if (host.standing !== 'degraded') return reason(host);
  const alone = host.kinds && `${counted(host.kinds.length, 'endpoint fails', 'endpoints fail')} alone`;
  return delay(host) ?? alone ?? otherTrouble(host, {});
}

function delay({ unansweredMs, isSlow, inFlight, latency: { p95 } }: CircuitView & Pulse): string | undefined {
  const calls = `${counted(inFlight, 'call')} in flight`;
  if (unansweredMs !== undefined) return `${calls}, and none has ended for ${span(unansweredMs)}`;
  return isSlow && `Answers have slowed to ${latency(p95)}, with ${calls}`;
}

function otherTrouble({ fleet, traffic }: CircuitView & Pulse, refusals: Refusals): string {
  if (fleet && fleet.state !== 'closed') return `The fleet's verdict is ${stateName(fleet.state)}`;
  if (fleet?.connected && fleet.open > 0) return `Open on ${openInstances(fleet)}`;
  const [commonest] = reasonsFor(refusals);
  if (traffic.failures > traffic.rejected) return `${shareOf(traffic, 'failures')} of calls failed in the last 10 s`;
  return `${shareOf(traffic, 'rejected')} of calls refused in the last 10 s${commonest ? `, because ${commonest.reason}` : ''}`;
}

export function hostFigures({ traffic, latency: { p95 }, inFlight }: HostView): string {
  const rate = attempts(traffic);
  return facts(
    rate > 0 ? `${amount(rate)}/s` : inFlight === 0 && 'no calls',
    traffic.successes + traffic.failures > 0 && `p95 ${latency(p95)}`,
    `${amount(inFlight)} in flight`,
  );
}

export function whyHeldBack({ reason, kind, value, peers }: HeldBack): string {
  return reason === 'slow'
    ? `${visible(kind)} takes ${latency(value)} there, and ${latency(peers)} on the other targets`
    : `${percent(value)} of the calls of ${visible(kind)} fail there, and ${percent(peers)} on the other targets`;
}

/** What enforcing would have done, for a circuit that only observes. */
export function trialResult({ trial }: CircuitView): string | undefined {
  if (trial === undefined) return undefined;
  const { wouldRefuse, wouldRefuseButSucceeded: harm, wouldHold, wouldTimeOut } = trial;
  const effects = [
    wouldRefuse > 0 &&
      `refused ${counted(wouldRefuse, 'call')} (${harm === 0 ? 'none' : harm.toLocaleString('en')} of which succeeded)`,
    wouldHold > 0 && `made ${counted(wouldHold, 'call')} wait`,
    wouldTimeOut > 0 && `timed out ${counted(wouldTimeOut, 'call')}`,
  ].filter((effect) => effect !== false);
  return `Enforcing would have ${new Intl.ListFormat('en-GB').format(effects) || 'changed nothing so far'}.`;
}

export function fleetView(fleet: FleetView): string {
  if (!fleet.connected) return 'Out of touch with the fleet, so this instance decides alone';
  if (fleet.state === 'closed' && fleet.open > 0) return `Fleet: open on ${openInstances(fleet)}, which is no quorum`;
  if (!fleet.state.startsWith('forced-')) {
    return `Fleet: ${fleet.state}${fleet.open > 0 ? `, open on ${openInstances(fleet)}` : ''}`;
  }
  // An instance cannot know of another that is cut off, so nothing is said of every instance.
  return fleet.undelivered
    ? 'Fleet: a control from this instance has not reached Redis yet'
    : `Fleet: ${stateName(fleet.state)} on the instances that are in touch with Redis`;
}

function openInstances({ open, instances }: FleetView): string {
  return `${open} of ${counted(instances, 'calling instance')}`;
}
