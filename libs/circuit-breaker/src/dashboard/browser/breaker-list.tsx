import type { JSX } from 'preact';
import type { BreakerRow, DashboardView } from '../api.js';
import { StateBadge, Tags } from './badge.js';
import { amount, counted, latency } from './format.js';
import { Trend } from './trend.js';
import { linkTo } from './use-chosen.js';
import { attempts, outlook, trouble } from './wording.js';

interface Props {
  view: DashboardView;
  search: string;
  onSearch(search: string): void;
  onMore: (() => void) | undefined;
}

export function BreakerList({ view: { breakers, matches, detail }, search, onSearch, onMore }: Props): JSX.Element {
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
          <Row key={row.name} row={row} isCurrent={row.name === detail?.name} />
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
  const rate = attempts(row.traffic);
  const isAnswering = row.traffic.successes + row.traffic.failures > 0;
  const [why, next] = [trouble(row), outlook(row)];
  return (
    <li>
      <a href={linkTo(row.name)} aria-current={isCurrent} data-tone={row.standing}>
        <div>
          <p class="title">
            <bdi class="name">{row.name}</bdi> <StateBadge state={row.state} /> <Tags breaker={row} />
          </p>
          {why && <p class="why">{why}</p>}
          {next && <p class="muted">{next}</p>}
        </div>
        <div class="pulse">
          <Trend trend={row.trend} />
          <p class="muted">
            {rate === 0 ? 'no calls' : `${amount(rate)}/s`}
            {isAnswering && <span class="tail"> · p95 {latency(row.latency.p95)}</span>}
          </p>
        </div>
      </a>
    </li>
  );
}
