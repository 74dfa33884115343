import type { JSX } from 'preact';
import type { BreakerRow, DashboardView, HostView } from '../api.js';
import { BreakerBadges, StandingBadge } from './badge.js';
import { amount, counted, latency } from './format.js';
import { Kinds } from './kinds.js';
import { Name } from './name.js';
import { Trend } from './trend.js';
import { linkTo } from './use-choice.js';
import { attempts } from './traffic.js';
import { hostFigures, hostTrouble, outlook, trialResult, trouble } from './wording.js';

interface Props {
  view: DashboardView;
  /** The breaker whose details are on show. */
  current: string | undefined;
  search: string;
  onSearch(search: string): void;
  onMore: (() => void) | undefined;
}

export function BreakerList({ view: { breakers, matches }, current, search, onSearch, onMore }: Props): JSX.Element {
  return (
    <section class="card" aria-label="Breakers">
      <header>
        <h2>Worst first</h2>
        <input
          type="search"
          placeholder="Filter by name"
          aria-label="Filter by name"
          value={search}
          onInput={({ currentTarget }) => onSearch(currentTarget.value)}
        />
      </header>
      <ul class="breakers">
        {breakers.map((row) => (
          <Row key={row.name} row={row} isCurrent={row.name === current} />
        ))}
      </ul>
      {matches === 0 && <p class="empty">{search ? 'No breaker has that in its name.' : 'The app has no breakers.'}</p>}
      {matches > breakers.length && (
        <footer>
          The worst {breakers.length} of {counted(matches, 'breaker')}
          {onMore && <button onClick={onMore}>Show more</button>}
        </footer>
      )}
    </section>
  );
}

function Row({ row, isCurrent }: { row: BreakerRow; isCurrent: boolean }): JSX.Element {
  const isAnswering = row.traffic.successes + row.traffic.failures > 0;
  const unlisted = row.hosts && row.parts ? row.parts.count - row.hosts.worst.length : 0;
  const [why, next, trial] = [trouble(row), outlook(row), trialResult(row)];
  return (
    <li>
      <a href={linkTo({ breaker: row.name })} aria-current={isCurrent} data-tone={row.standing}>
        <div>
          <p class="title">
            <Name name={row.name} /> <BreakerBadges breaker={row} />
          </p>
          {why && <p class="why">{why}</p>}
          {next && <p class="muted">{next}</p>}
          {trial && <p class="muted">{trial}</p>}
          <Kinds of={row} />
        </div>
        <div class="pulse">
          <Trend trend={row.trend} />
          <p class="muted">
            {activity(row)}
            {isAnswering && <span class="tail"> · p95 {latency(row.latency.p95)}</span>}
          </p>
        </div>
      </a>
      {row.hosts?.worst.map((host) => (
        <HostRow key={host.key} host={host} />
      ))}
      {unlisted > 0 && (
        <a class="host muted" href={linkTo({ breaker: row.name })} data-tone="healthy">
          and {counted(unlisted, 'more host')}
        </a>
      )}
    </li>
  );
}

function HostRow({ host }: { host: HostView }): JSX.Element {
  const why = hostTrouble(host);
  return (
    <a class="host" href={linkTo({ breaker: host.name, circuit: host.key })} data-tone={host.standing}>
      <div class="line">
        <p class="title">
          <Name name={host.key!} /> <StandingBadge of={host} />
        </p>
        <p class="muted">{hostFigures(host)}</p>
      </div>
      {why && <p class="why">{why}</p>}
      <Kinds of={host} />
    </a>
  );
}

function activity({ traffic, inFlight }: BreakerRow): string {
  const rate = attempts(traffic);
  if (rate > 0) return `${amount(rate)}/s`;
  return inFlight > 0 ? `${amount(inFlight)} in flight` : 'no calls';
}
