import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { BreakerDetail, DashboardView } from '../api.js';
import { consequencesOf, CONTROL_LABELS, reachOf } from './consequences.js';
import { ControlTitle } from './control-title.js';
import type { ControlRequest } from './server.js';

interface Props {
  request: ControlRequest;
  breaker: BreakerDetail;
  view: DashboardView;
  onConfirm(request: ControlRequest): void;
  onClose(): void;
}

/** Says what a control would do. It closes as the control is sent, since from then on nothing can cancel it. */
export function Confirmation({ request, breaker, view, onConfirm, onClose }: Props): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current!.showModal(), []);
  const { effect, warnings } = consequencesOf(request, breaker, view);

  function confirm(): void {
    // A load balancer may pass the request to another instance than the one that the dialog names.
    onConfirm(view.sharing?.connected ? { ...request, reach: 'fleet' } : { ...request, instance: view.instance });
    dialog.current!.close();
  }

  return (
    <dialog ref={dialog} class="card" aria-labelledby="question" onClose={onClose}>
      <h2 id="question">
        <ControlTitle {...request} />?
      </h2>
      {effect && <p>{effect}</p>}
      {warnings.map((warning) => (
        <p key={warning} class="warning">
          {warning}
        </p>
      ))}
      <p class="muted">{reachOf(request, breaker, view)}</p>
      <div class="controls">
        <button onClick={() => dialog.current!.close()}>Cancel</button>
        <button class="primary" onClick={confirm}>
          {CONTROL_LABELS[request.control]}
        </button>
      </div>
    </dialog>
  );
}
