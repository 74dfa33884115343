import type { JSX } from 'preact';
import type { BreakerRow, CircuitView } from '../api.js';

export function StateBadge({ state }: Pick<CircuitView, 'state'>): JSX.Element {
  return (
    <span class="badge" data-tone={state}>
      {state.replace('forced-', 'forced ')}
    </span>
  );
}

export function Tags({ breaker }: { breaker: BreakerRow }): JSX.Element {
  return (
    <>
      {breaker.critical && <span class="tag">critical</span>}
      {breaker.observeOnly && <span class="tag">observe only: refuses nothing</span>}
    </>
  );
}
