import type { JSX } from 'preact';
import type { BreakerDetail } from '../api.js';
import { BreakerBadges } from './badge.js';
import { Controls, type ControlAccess } from './controls.js';
import { amount, counted, dateAndAge, facts, latency } from './format.js';
import { toll } from './incidents.js';
import { Kinds } from './kinds.js';
import { Name } from './name.js';
import { reasonsFor } from './refusals.js';
import { attempts, shareOf } from './traffic.js';
import { beginning, cause, failureName, fleetView, meaning, outlook, trialResult, trouble } from './wording.js';

interface Props {
  breaker: BreakerDetail;
  /** The server's time. */
  now: number;
  access: ControlAccess | undefined;
}

/** A breaker's state, its cause and its main figures. */
export function Summary({ breaker, now, access }: Props): JSX.Element {
  const refusals = reasonsFor(breaker.refusals).map(
    ({ reason, count }) => `${count.toLocaleString('en')} because ${reason}`,
  );
  return (
    <section class="card detail" aria-label="Chosen breaker">
      <header>
        <div class="title">
          <h2>
            <Name name={breaker.name} />
          </h2>
          <BreakerBadges breaker={breaker} />
        </div>
        {access && <Controls circuit={breaker} access={access} />}
      </header>
      <Verdict breaker={breaker} now={now} />
      <Figures breaker={breaker} />
      {refusals.length > 0 && <p class="refusals muted">Refused in all: {facts(...refusals)}</p>}
    </section>
  );
}

function Verdict({ breaker, now }: Omit<Props, 'access'>): JSX.Element {
  const { state, lastTrip, lastFailure, fleet, standing, parts, incidents } = breaker;
  const ongoing = incidents.find(({ key, target, kind, endedAt }) => (key ?? target ?? kind ?? endedAt) === undefined);
  const isDegraded = standing === 'degraded';
  const lines = [
    facts(!isDegraded && trouble(breaker), outlook(breaker)),
    facts(beginning(breaker, now), ongoing && toll(ongoing)),
    trialResult(breaker),
    lastFailure && `Last failure: ${failureName(lastFailure)}, on ${dateAndAge(lastFailure.at, now)}`,
    state === 'closed' &&
      lastTrip &&
      `${parts?.kind === 'target' ? 'A target last' : 'Last'} tripped on ${dateAndAge(lastTrip.at, now)}: ${cause(lastTrip)}`,
    fleet && fleetView(fleet),
  ];
  return (
    <div class="verdict" data-tone={standing}>
      <p class="why">{isDegraded ? trouble(breaker) : meaning(breaker)}</p>
      {lines.map((line, index) => line && <p key={index}>{line}</p>)}
      <Kinds of={breaker} />
    </div>
  );
}

function Figures({ breaker }: Pick<Props, 'breaker'>): JSX.Element {
  const { traffic, totals, inFlight, queued } = breaker;
  const { p95, p99 } = breaker.latency;
  const hasLatency = totals.successes + totals.failures > 0;
  const inAll = (count: number, noun: string, plural?: string): string => `${counted(count, noun, plural)} in all`;
  const figures = [
    [
      'Calls, last 10 s',
      `${amount(attempts(traffic))}/s`,
      inAll(totals.retries, 'retry', 'retries'),
      inAll(totals.clientErrors, 'client error'),
    ],
    [
      'Failed, last 10 s',
      shareOf(traffic, 'failures'),
      inAll(totals.failures, 'failure'),
      inAll(totals.timeouts, 'timeout'),
    ],
    [
      'Refused, last 10 s',
      shareOf(traffic, 'rejected'),
      inAll(totals.rejected, 'refusal'),
      inAll(totals.fallbacks, 'fallback'),
    ],
    ['Latency p95', hasLatency ? latency(p95) : '–', `p99 ${hasLatency ? latency(p99) : '–'}`],
    ['In flight', amount(inFlight), `${counted(queued, 'call')} waiting`],
  ];
  return (
    <dl class="figures">
      {figures.map(([label, value, ...notes]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd class="figure">{value}</dd>
          {notes.map((note, index) => (
            <dd key={index} class="muted">
              {note}
            </dd>
          ))}
        </div>
      ))}
    </dl>
  );
}
