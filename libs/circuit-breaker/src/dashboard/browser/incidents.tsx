import type { JSX } from 'preact';
import type { Incident } from '../api.js';
import { lostCalls } from '../incident-list.js';
import { Badge } from './badge.js';
import { counted, dateAndTime, facts, span } from './format.js';
import { Path } from './name.js';
import { linkTo } from './use-choice.js';
import { cause, failureName } from './wording.js';

interface Props {
  title: string;
  incidents: Incident[];
  /** The server's time. */
  now: number;
}

export function Incidents({ title, incidents, now }: Props): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <p class="muted">Counts are of this instance</p>
      </header>
      {incidents.length === 0 && <p class="empty">No incident since this instance started.</p>}
      <ol class="timeline">
        {incidents.toSorted(mostUrgentFirst).map((incident) => (
          <Entry key={incident.id} incident={incident} now={now} />
        ))}
      </ol>
    </section>
  );
}

/** Incidents that last come first, and the largest of them on top. Sizes count in powers of ten, so rows seldom move. */
function mostUrgentFirst(one: Incident, other: Incident): number {
  const urgency = (incident: Incident): number =>
    incident.endedAt === undefined ? String(lostCalls(incident)).length : 0;
  return urgency(other) - urgency(one);
}

function Entry({ incident, now }: { incident: Incident; now: number }): JSX.Element {
  const { breaker, key, target, kind, otherKeys, startedAt, endedAt } = incident;
  const part = key ?? target;
  const duration = span((endedAt === undefined ? now : Date.parse(endedAt)) - Date.parse(startedAt));
  return (
    <li>
      <time class="muted" dateTime={startedAt} title={new Date(startedAt).toString()}>
        {dateAndTime(startedAt)}
      </time>
      <div>
        <p class="title">
          <a href={linkTo({ breaker, circuit: otherKeys === 0 ? part : undefined })}>
            <Path names={[breaker, part, kind]} />
            {otherKeys > 0 && ` and ${counted(otherKeys, incident.isHost ? 'more host' : 'more key')}`}
          </a>
          {endedAt === undefined ? (
            <Badge tone="degraded">ongoing for {duration}</Badge>
          ) : (
            <Badge tone="over">lasted {duration}</Badge>
          )}
        </p>
        <p>{origin(incident)}</p>
        <p class="muted">{toll(incident)}</p>
      </div>
    </li>
  );
}

function origin({ trip, failure, override }: Incident): string {
  return facts(
    trip && cause(trip),
    failure && `last failure: ${failureName(failure)}`,
    override && `${trip ? 'then an' : 'An'} operator ${override.replace('-', ' it ')}`,
  );
}

export function toll({ target, counts, failedProbes, relapses }: Incident): string {
  return facts(
    // A pool passes over a target that is out, which refuses nobody.
    (target === undefined || counts.rejected > 0) && `${counted(counts.rejected, 'call')} refused`,
    counts.failures > 0 && `${counts.failures.toLocaleString('en')} failed`,
    counts.fallbacks > 0 && counted(counts.fallbacks, 'fallback'),
    failedProbes > 0 && counted(failedProbes, 'failed probe'),
    relapses > 0 && counted(relapses, 'relapse'),
  );
}
