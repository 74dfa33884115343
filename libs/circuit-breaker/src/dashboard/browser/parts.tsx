import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { BreakerDetail, CircuitView } from '../api.js';
import { StateBadge } from './badge.js';
import { Controls, type Order } from './controls.js';
import { counted, latency, percent } from './format.js';
import { fleetView, outlook, reason } from './wording.js';

interface Props {
  breaker: BreakerDetail;
  onOrder: ((order: Order) => void) | undefined;
}

/** A pool's targets, or the keys that are not closed. */
export function Parts({ breaker: { name, state, parts, circuits }, onOrder }: Props): JSX.Element | null {
  const [typedKey, setTypedKey] = useState('');
  if (parts === undefined) return null;
  const isPool = parts.kind === 'target';
  const unlisted = (isPool ? parts.count : parts.notClosed) - circuits.length;
  const title = isPool ? 'Targets' : 'Keys';
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <p class="muted">
          {parts.notClosed} of {counted(parts.count, parts.kind)} not closed
        </p>
      </header>
      <ul class="parts">
        {circuits.map((circuit) => (
          <li key={circuit.key ?? circuit.target}>
            <Part circuit={circuit} />
            {onOrder && <Controls circuit={circuit} onOrder={onOrder} />}
          </li>
        ))}
        {onOrder && !isPool && (
          <li>
            <input
              placeholder="Any other key"
              aria-label="Any other key"
              value={typedKey}
              onInput={({ currentTarget }) => setTypedKey(currentTarget.value)}
            />
            <Controls circuit={{ name, key: typedKey }} disabled={typedKey === ''} onOrder={onOrder} />
          </li>
        )}
      </ul>
      {unlisted > 0 && <footer>{counted(unlisted, `more ${parts.kind}`)} not listed</footer>}
      {!isPool && state.startsWith('forced-') && <footer>The breaker's override beats that of any key.</footer>}
    </section>
  );
}

function Part({ circuit }: { circuit: CircuitView }): JSX.Element {
  const { key, target, state, window, fleet } = circuit;
  const figures = [
    window.calls > 0 ? `${percent(window.failureRate)} of ${counted(window.calls, 'call')} failed` : 'No recent calls',
    // A key has no latency of its own.
    target !== undefined && window.calls > 0 && `p95 ${latency(circuit.latency.p95)}`,
  ];
  const facts = state === 'closed' ? figures : [reason(circuit), outlook(circuit)];
  return (
    <div>
      <p class="title">
        <bdi class="name">{key ?? target}</bdi> <StateBadge state={state} />
      </p>
      <p class="muted">{facts.filter(Boolean).join(' · ')}</p>
      {fleet && <p class="muted">{fleetView(fleet)}</p>}
    </div>
  );
}
