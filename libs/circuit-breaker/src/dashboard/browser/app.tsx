import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { BreakerList } from './breaker-list.js';
import { Columns } from './columns.js';
import { Detail } from './detail.js';
import { visible } from './format.js';
import { Header } from './header.js';
import { Incidents } from './incidents.js';
import { Notices } from './notices.js';
import { useChoice } from './use-choice.js';
import { useKeptFocus } from './use-kept-focus.js';
import { useLiveView, type LiveView } from './use-live-view.js';
import { useSentControls } from './use-sent-controls.js';

const FIRST_ROWS = 50;
const MOST_ROWS = 1000;

export function App(): JSX.Element {
  const [choice, choose] = useChoice();
  const [search, setSearch] = useState('');
  const [limit, setLimit] = useState(FIRST_ROWS);
  const live = useLiveView({ search, limit, ...choice });
  const { sent, send, dismiss } = useSentControls();
  useKeptFocus();

  const { view, isStale } = live;
  if (view === undefined) {
    return <p class="empty">{isStale ? 'The app does not answer. Trying again…' : 'Connecting…'}</p>;
  }
  const chosen = choice.breaker;
  // The view may be older than the choice, and one breaker's details and buttons must never pass for another's.
  const breaker = chosen === undefined || view.detail?.name === chosen ? view.detail : null;

  /** The details follow the worst breaker only until someone uses them. */
  function holdStill(): void {
    if (chosen === undefined && breaker !== null) choose({ breaker: breaker.name });
  }

  const overview = (
    <>
      <BreakerList
        view={view}
        current={chosen ?? breaker?.name}
        search={search}
        onSearch={setSearch}
        onMore={limit < MOST_ROWS ? () => setLimit(Math.min(limit * 2, MOST_ROWS)) : undefined}
      />
      <Incidents title="Incidents" incidents={view.incidents} now={Date.parse(view.at)} />
    </>
  );
  const details = breaker ? (
    <Detail
      key={breaker.name}
      breaker={breaker}
      view={view}
      isStale={isStale}
      search={choice.circuit ?? ''}
      onChoose={choose}
      onControl={send}
    />
  ) : (
    chosen !== undefined && <p class="card empty">{whyNoDetails(chosen, live)}</p>
  );

  return (
    <div class="page">
      <Header view={view} isStale={isStale} />
      <Columns overview={overview} details={details} chosen={chosen} isStale={isStale} onEnterDetails={holdStill} />
      <Notices sent={sent} dismiss={dismiss} />
    </div>
  );
}

function whyNoDetails(chosen: string, { answers, isStale }: LiveView): string {
  const name = `“${visible(chosen)}”`;
  if (answers.breaker === chosen) return `There is no breaker named ${name}.`;
  return isStale ? `The details of ${name} cannot be loaded until the app answers.` : `Loading ${name}…`;
}
