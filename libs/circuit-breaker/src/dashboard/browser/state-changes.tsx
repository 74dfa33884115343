import type { JSX } from 'preact';
import type { StateChange } from '../api.js';
import { StateBadge } from './badge.js';
import { counted, dateAndTime, facts } from './format.js';
import { Path } from './name.js';
import { cause, stateName } from './wording.js';

/** The steps that a breaker's incidents took. */
export function StateChanges({ changes }: { changes: StateChange[] }): JSX.Element {
  return (
    <details class="card">
      <summary>State changes</summary>
      <ol class="timeline">
        {changes.map(({ id, at, key, target, kind, from, to, trip, failedProbes }) => (
          <li key={id}>
            <time class="muted" dateTime={at}>
              {dateAndTime(at)}
            </time>
            <div>
              <p class="title">
                {(key ?? target ?? kind) && (
                  <span>
                    <Path names={[key ?? target, kind]} />
                  </span>
                )}
                <span class="move">
                  <span class="muted">{stateName(from)} →</span> <StateBadge state={to} />
                </span>
              </p>
              {trip && (
                <p class="muted">
                  {facts(cause(trip), failedProbes > 0 && `then ${counted(failedProbes, 'failed probe')}`)}
                </p>
              )}
            </div>
          </li>
        ))}
      </ol>
    </details>
  );
}
