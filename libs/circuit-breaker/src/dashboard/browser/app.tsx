import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { BreakerList } from './breaker-list.js';
import { Confirmation, type Order } from './controls.js';
import { Detail } from './detail.js';
import { timeOfDay } from './format.js';
import { Header } from './header.js';
import { Timeline } from './timeline.js';
import { useChosen } from './use-chosen.js';
import { useLiveView } from './use-live-view.js';
import { reach } from './wording.js';

const PAGE = 50;
const MOST_ROWS = 1000;

export function App(): JSX.Element {
  const chosen = useChosen();
  const [search, setSearch] = useState('');
  const [limit, setLimit] = useState(PAGE);
  const [order, setOrder] = useState<Order>();
  const { view, isStale } = useLiveView({ search, limit, breaker: chosen });

  useEffect(() => void scrollTo(0, 0), [chosen]);

  if (view === undefined) {
    return <p class="empty">{isStale ? 'The app does not answer. Trying again…' : 'Connecting…'}</p>;
  }
  return (
    <>
      <Header view={view} isStale={isStale} />
      {isStale && (
        <p class="banner" role="alert">
          No word from the app since {timeOfDay(view.at)}, so this page is out of date. Trying again. If your login has
          expired, reload.
        </p>
      )}
      <main data-chosen={chosen !== undefined} data-stale={isStale}>
        <div class="column overview">
          <BreakerList
            view={view}
            search={search}
            onSearch={setSearch}
            onMore={limit < MOST_ROWS ? () => setLimit(Math.min(limit * 2, MOST_ROWS)) : undefined}
          />
          <Timeline title="Timeline" changes={view.timeline} namesBreakers />
        </div>
        <div class="column focus">
          {chosen !== undefined && (
            <a class="back" href="#">
              ← All breakers
            </a>
          )}
          {view.detail && (
            <Detail
              key={view.detail.name}
              breaker={view.detail}
              now={Date.parse(view.at)}
              onOrder={view.controls ? setOrder : undefined}
            />
          )}
          {!view.detail && chosen !== undefined && <p class="card empty">There is no breaker named “{chosen}”.</p>}
        </div>
      </main>
      {order && <Confirmation order={order} reach={reach(view)} onClose={() => setOrder(undefined)} />}
    </>
  );
}
