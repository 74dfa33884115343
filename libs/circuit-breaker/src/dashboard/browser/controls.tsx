import type { JSX } from 'preact';
import type { CircuitView, Control } from '../api.js';
import { Button } from './button.js';
import { CONTROL_LABELS } from './consequences.js';
import type { ControlRequest } from './server.js';

const OVERRIDES: Partial<Record<Control, CircuitView['override']>> = {
  'force-open': 'forced-open',
  'force-closed': 'forced-closed',
};

/** How the page's buttons ask for a control. */
export interface ControlAccess {
  /** Set while the page is out of date, when nobody can tell what a control would do. */
  isDisabled: boolean;
  ask(request: ControlRequest): void;
}

interface Props {
  circuit: Pick<CircuitView, 'name' | 'key' | 'target' | 'override'>;
  access: ControlAccess;
}

export function Controls({ circuit: { name, key, target, override }, access }: Props): JSX.Element {
  return (
    <div class="controls">
      {(Object.keys(CONTROL_LABELS) as Control[]).map((control) => (
        <Button
          key={control}
          isDisabled={access.isDisabled || (override !== undefined && override === OVERRIDES[control])}
          onClick={() => access.ask({ control, breaker: name, key, target })}
        >
          {CONTROL_LABELS[control]}
        </Button>
      ))}
    </div>
  );
}
