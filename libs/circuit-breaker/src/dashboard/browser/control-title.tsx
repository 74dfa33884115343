import type { JSX } from 'preact';
import { CONTROL_LABELS } from './consequences.js';
import { Name } from './name.js';
import type { ControlRequest } from './server.js';

/** Such as "Force open acme of webhooks". */
export function ControlTitle({ control, breaker, key, target }: ControlRequest): JSX.Element {
  const part = key ?? target;
  return (
    <>
      {CONTROL_LABELS[control]} {part !== undefined && <Name name={part} />}
      {part !== undefined && ' of '}
      <Name name={breaker} />
    </>
  );
}
