import type { JSX } from 'preact';
import type { CircuitView } from '../api.js';
import { StateBadge } from './badge.js';
import { facts } from './format.js';
import { Name } from './name.js';
import { failureName, outlook, reason } from './wording.js';

/** The methods or endpoints of a circuit that are refused or limited alone. */
export function Kinds({ of: { kinds } }: { of: CircuitView }): JSX.Element | null {
  if (kinds === undefined) return null;
  return (
    <div class="kinds">
      {kinds.map((circuit) => (
        <div key={circuit.kind}>
          <p class="title">
            <Name name={circuit.kind!} /> <StateBadge state={circuit.state} />
          </p>
          <p class="muted">
            {facts(
              reason(circuit),
              circuit.lastFailure && `last failure: ${failureName(circuit.lastFailure)}`,
              outlook(circuit),
            )}
          </p>
        </div>
      ))}
    </div>
  );
}
