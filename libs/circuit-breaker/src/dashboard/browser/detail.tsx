import type { JSX } from 'preact';
import type { BreakerDetail } from '../api.js';
import { StateBadge, Tags } from './badge.js';
import { Chart } from './chart.js';
import { Controls, type Order } from './controls.js';
import { amount, counted, latency, span, timeOfDay } from './format.js';
import { stack } from './outcomes.js';
import { Parts } from './parts.js';
import { Timeline } from './timeline.js';
import { attempts, cause, fleetView, outlook, shareOf, trouble } from './wording.js';

interface Props {
  breaker: BreakerDetail;
  /** The server's time. */
  now: number;
  /** Absent while controls are off. */
  onOrder: ((order: Order) => void) | undefined;
}

export function Detail({ breaker, now, onOrder }: Props): JSX.Element {
  const { history } = breaker;
  return (
    <>
      <section class="card detail" aria-label="Chosen breaker">
        <header>
          <div class="title">
            <h2>{breaker.name}</h2> <StateBadge state={breaker.state} /> <Tags breaker={breaker} />
          </div>
          {onOrder && <Controls circuit={breaker} onOrder={onOrder} />}
        </header>
        <Verdict breaker={breaker} now={now} />
        <Figures breaker={breaker} />
      </section>
      <Parts breaker={breaker} onOrder={onOrder} />
      <section class="card" aria-label="Charts">
        <Chart
          title="Calls a second"
          note="retries included"
          at={history.at}
          lines={stack(history).map((layer) => ({ ...layer, colour: layer.outcome }))}
          format={amount}
        />
        <Chart
          title="Latency"
          note="over the 30 to 60 s before each point"
          at={history.at}
          lines={(['p50', 'p95'] as const).map((label) => ({ label, colour: label, values: history[label] }))}
          format={latency}
        />
      </section>
      <Timeline title="This breaker's changes" changes={breaker.timeline} />
    </>
  );
}

function Verdict({ breaker, now }: Omit<Props, 'onOrder'>): JSX.Element {
  const { state, since, lastTrip, fleet, standing, parts } = breaker;
  const when = (at: string): string => `${timeOfDay(at)}, ${span(now - Date.parse(at))} ago`;
  // `since` starts again with every probe, so an outage is dated by its trip.
  const isTripped = lastTrip !== null && (state === 'open' || state === 'half-open' || state === 'recovering');
  const facts = [
    outlook(breaker),
    isTripped
      ? `Opened at ${when(lastTrip.at)}`
      : `${state === 'closed' ? 'Closed since' : 'Forced at'} ${when(since)}`,
  ];
  return (
    <div class="verdict" data-tone={standing}>
      <p class="why">{trouble(breaker) ?? (state === 'closed' ? 'Admitting calls' : state)}</p>
      <p>{facts.filter(Boolean).join(' · ')}</p>
      {lastTrip && !isTripped && (
        <p>
          {parts?.kind === 'target' ? 'A target last' : 'Last'} opened at {when(lastTrip.at)}: {cause(lastTrip)}
        </p>
      )}
      {fleet && <p>{fleetView(fleet)}</p>}
    </div>
  );
}

function Figures({ breaker }: Pick<Props, 'breaker'>): JSX.Element {
  const { traffic, totals, inFlight, queued } = breaker;
  const { p95, p99 } = breaker.latency;
  const hasLatency = totals.successes + totals.failures > 0;
  const figures = [
    ['Calls, last 10 s', `${amount(attempts(traffic))}/s`, `${counted(totals.retries, 'retry', 'retries')} in all`],
    ['Failing', shareOf(traffic, 'failures'), `${counted(totals.timeouts, 'timeout')} in all`],
    ['Refused', shareOf(traffic, 'rejected'), `${counted(totals.fallbacks, 'fallback')} in all`],
    ['Latency p95', hasLatency ? latency(p95) : '–', `p99 ${hasLatency ? latency(p99) : '–'}`],
    ['In flight', amount(inFlight), `${counted(queued, 'call')} queued`],
  ];
  return (
    <dl class="figures">
      {figures.map(([label, value, note]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd class="figure">{value}</dd>
          <dd class="muted">{note}</dd>
        </div>
      ))}
    </dl>
  );
}
