import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { BreakerRow, Control } from '../api.js';
import { sendControl, type Address } from './server.js';
import { linkTo } from './use-chosen.js';

/** A control that waits to be confirmed. */
export interface Order {
  control: Control;
  circuit: Address & Partial<Pick<BreakerRow, 'state' | 'parts'>>;
}

const CONTROLS: Record<Control, { label: string; effect: string; leadsTo?: BreakerRow['state'] }> = {
  'force-open': {
    label: 'Force open',
    effect: 'It refuses every call until someone resets it.',
    leadsTo: 'forced-open',
  },
  'force-closed': {
    label: 'Force closed',
    effect: 'It admits every call, however many fail, until someone resets it.',
    leadsTo: 'forced-closed',
  },
  reset: {
    label: 'Reset',
    effect: 'Any override ends, and it closes with a clean window: all traffic returns at once.',
  },
};

interface Props {
  circuit: Order['circuit'];
  disabled?: boolean;
  onOrder(order: Order): void;
}

export function Controls({ circuit, disabled, onOrder }: Props): JSX.Element {
  return (
    <div class="controls">
      {Object.entries(CONTROLS).map(([control, { label, leadsTo }]) => (
        <button
          key={control}
          disabled={disabled || (leadsTo !== undefined && leadsTo === circuit.state)}
          onClick={() => onOrder({ control: control as Control, circuit })}
        >
          {label}
        </button>
      ))}
    </div>
  );
}

interface ConfirmationProps {
  order: Order;
  /** Which instances it affects. */
  reach: string;
  onClose(): void;
}

/** Names the circuit before acting on it, because rows move as states change. */
export function Confirmation({ order, reach, onClose }: ConfirmationProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [isSending, setSending] = useState(false);
  const [failure, setFailure] = useState<string>();
  useLayoutEffect(() => dialog.current!.showModal(), []);

  const { control, circuit } = order;
  const { label, effect } = CONTROLS[control];
  const part = circuit.key ?? circuit.target;

  async function confirm(): Promise<void> {
    setSending(true);
    try {
      await sendControl(control, circuit);
      // The page would otherwise move on to whichever breaker is now the worst.
      location.hash = linkTo(circuit.name);
      dialog.current?.close();
    } catch (error) {
      setFailure((error as Error).message);
      setSending(false);
    }
  }

  return (
    <dialog ref={dialog} class="card" aria-labelledby="question" onClose={onClose}>
      <h2 id="question">
        {label} {part !== undefined && <bdi>{part}</bdi>}
        {part !== undefined && ' of '}
        <bdi>{circuit.name}</bdi>?
      </h2>
      <p>
        {effect} This affects {part === undefined && circuit.parts && `all its ${circuit.parts.kind}s, on `}
        {reach}.
      </p>
      {failure && (
        <p class="banner" role="alert">
          That did not work. {failure}
        </p>
      )}
      <div class="controls">
        <button onClick={() => dialog.current!.close()}>Cancel</button>
        <button class="primary" disabled={isSending} onClick={confirm}>
          {label}
        </button>
      </div>
    </dialog>
  );
}
