import type { JSX } from 'preact';
import type { DashboardView, Standing } from '../api.js';
import { timeOfDay } from './format.js';

const LABELS: [Standing, string][] = [
  ['refusing', 'open'],
  ['recovering', 'recovering'],
  ['degraded', 'degraded'],
  ['forced', 'forced closed'],
  ['healthy', 'healthy'],
];

export function Header({ view, isStale }: { view: DashboardView; isStale: boolean }): JSX.Element {
  return (
    <header class="top">
      <h1>
        <a href="#" title="Follow the worst breaker">
          Circuit breakers
        </a>
      </h1>
      <ul class="counts" aria-label="Breakers by standing">
        {LABELS.filter(([standing]) => view.counts[standing] > 0).map(([standing, label]) => (
          <li key={standing} class="badge" data-tone={standing}>
            {view.counts[standing].toLocaleString('en')} {label}
          </li>
        ))}
      </ul>
      <p class="live" data-tone={isStale ? 'refusing' : 'healthy'}>
        <b>{isStale ? 'Disconnected' : 'Live'}</b> {timeOfDay(view.at)} · {view.instance}
      </p>
    </header>
  );
}
