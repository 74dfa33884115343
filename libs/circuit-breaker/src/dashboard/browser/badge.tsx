import type { ComponentChildren, JSX } from 'preact';
import type { BreakerRow, CircuitView } from '../api.js';
import { stateName } from './wording.js';

export function Badge({ tone, children }: { tone: string; children: ComponentChildren }): JSX.Element {
  return (
    <span class="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export function StateBadge({ state }: Pick<CircuitView, 'state'>): JSX.Element {
  return <Badge tone={state}>{stateName(state)}</Badge>;
}

export function BreakerBadges({ breaker }: { breaker: BreakerRow }): JSX.Element {
  return (
    <>
      {breaker.standing === 'degraded' ? <Badge tone="degraded">degraded</Badge> : <StateBadge state={breaker.state} />}
      {breaker.critical && <span class="tag">critical</span>}
      {breaker.observeOnly && <span class="tag">observe only: refuses nothing</span>}
    </>
  );
}
