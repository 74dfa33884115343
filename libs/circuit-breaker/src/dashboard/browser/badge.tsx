import type { ComponentChildren, JSX } from 'preact';
import type { BreakerRow, CircuitView, HostView } from '../api.js';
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

export function StandingBadge({ of: { standing, state } }: { of: BreakerRow | HostView }): JSX.Element {
  return standing === 'degraded' ? <Badge tone="degraded">degraded</Badge> : <StateBadge state={state} />;
}

export function BreakerBadges({ breaker }: { breaker: BreakerRow }): JSX.Element {
  return (
    <>
      <StandingBadge of={breaker} />
      {breaker.critical && <span class="tag">critical</span>}
      {breaker.observeOnly && <span class="tag">observe only: refuses nothing</span>}
    </>
  );
}
