import type { JSX } from 'preact';
import type { StateChange } from '../api.js';
import { StateBadge } from './badge.js';
import { counted, timeOfDay } from './format.js';
import { linkTo } from './use-chosen.js';
import { cause } from './wording.js';

interface Props {
  title: string;
  changes: StateChange[];
  namesBreakers?: boolean;
}

export function Timeline({ title, changes, namesBreakers }: Props): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
      </header>
      {changes.length === 0 && <p class="empty">No state has changed since this instance started.</p>}
      <ol class="timeline">
        {changes.map(({ id, at, breaker, key, target, from, to, trip, failedProbes }) => (
          <li key={id}>
            <time class="muted" dateTime={at} title={new Date(at).toString()}>
              {timeOfDay(at)}
            </time>
            <div>
              <p class="title">
                {namesBreakers && (
                  <a class="name" href={linkTo(breaker)}>
                    {breaker}
                  </a>
                )}
                {(key ?? target) && <bdi>{key ?? target}</bdi>}
                <span class="move">
                  <span class="muted">{from} →</span> <StateBadge state={to} />
                </span>
              </p>
              {trip && (
                <p class="muted">
                  {cause(trip)}
                  {failedProbes > 0 && ` · then ${counted(failedProbes, 'failed probe')}`}
                </p>
              )}
            </div>
          </li>
        ))}
      </ol>
    </section>
  );
}
