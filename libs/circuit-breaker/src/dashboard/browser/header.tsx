import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { DashboardView } from '../api.js';
import { timeOfDay } from './format.js';
import { overallTally } from './wording.js';

interface Props {
  view: DashboardView;
  isStale: boolean;
}

export function Header({ view, isStale }: Props): JSX.Element {
  const counts = overallTally(view);
  const worstCounts = counts.filter(({ standing }) => standing === counts[0]!.standing);
  const worst = isStale ? 'Out of date' : worstCounts.map(({ text }) => text).join(', ') || 'None';
  useEffect(() => void (document.title = `${worst} · Circuit breakers`), [worst]);

  return (
    <header>
      <div class="top">
        <h1>
          <a href="#" title="Follow the worst breaker">
            Circuit breakers
          </a>
        </h1>
        <ul class="counts" aria-label="Breakers by standing">
          {counts.map(({ standing, text }) => (
            <li key={text} class="badge" data-tone={standing}>
              {text}
            </li>
          ))}
        </ul>
        <p class="live" data-tone={isStale ? 'refusing' : 'healthy'}>
          <b>{isStale ? 'Disconnected' : 'Live'}</b> {timeOfDay(view.at)} · {view.instance}
        </p>
      </div>
      <Banner view={view} isStale={isStale} />
    </header>
  );
}

function Banner({ view: { at, sharing }, isStale }: Props): JSX.Element | null {
  const warnings = isStale
    ? [
        `No word from the app since ${timeOfDay(at)}, so this page is out of date.`,
        'Trying again. If your login has expired, reload.',
      ]
    : [
        sharing?.connected === false && 'This instance is out of touch with Redis, so it decides alone.',
        sharing?.undelivered && 'A control given here has not reached the other instances yet.',
      ].filter(Boolean);
  if (warnings.length === 0) return null;
  return (
    <p class="banner" role="alert" data-tone={isStale ? 'refusing' : 'degraded'}>
      {warnings.join(' ')}
    </p>
  );
}
