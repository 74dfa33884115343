import { useState } from 'preact/hooks';
import { sendControl, type ControlRequest, type ControlResult } from './server.js';

/** A control that has left the browser, and has not succeeded so far. */
export interface SentControl {
  request: ControlRequest;
  /** Absent while the answer is awaited. */
  result?: Exclude<ControlResult, { outcome: 'applied' }>;
}

export interface SentControls {
  sent: SentControl[];
  send(request: ControlRequest): Promise<void>;
  dismiss(request: ControlRequest): void;
}

export function useSentControls(): SentControls {
  const [sent, setSent] = useState<SentControl[]>([]);

  function dismiss(request: ControlRequest): void {
    setSent((all) => all.filter((each) => each.request !== request));
  }

  async function send(request: ControlRequest): Promise<void> {
    setSent((all) => [...all, { request }]);
    const result = await sendControl(request);
    setSent((all) => all.filter((earlier) => !isOutdated(earlier, request, result)));
    if (result.outcome === 'applied') dismiss(request);
    else setSent((all) => all.map((each) => (each.request === request ? { request, result } : each)));
  }

  return { sent, send, dismiss };
}

/** An answer replaces the earlier notices of its circuit. Only a success settles one whose outcome was unknown. */
function isOutdated(earlier: SentControl, request: ControlRequest, { outcome }: ControlResult): boolean {
  const isSameCircuit = (['breaker', 'key', 'target'] as const).every(
    (part) => earlier.request[part] === request[part],
  );
  return (
    isSameCircuit && earlier.result !== undefined && (outcome === 'applied' || earlier.result.outcome === 'refused')
  );
}
