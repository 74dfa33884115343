import type { JSX } from 'preact';
import { ControlTitle } from './control-title.js';
import type { SentControl, SentControls } from './use-sent-controls.js';

/** What became of the controls that were sent. One that succeeded needs no notice: the page shows its effect. */
export function Notices({ sent, dismiss }: Omit<SentControls, 'send'>): JSX.Element {
  return (
    <div class="notices">
      {sent.map(({ request, result }, index) => (
        <div key={index} class="banner" role={result ? 'alert' : 'status'} data-tone={result ? 'refusing' : 'over'}>
          <p>
            <ControlTitle {...request} />: {progress(result)}
          </p>
          {result && <button onClick={() => dismiss(request)}>Dismiss</button>}
        </div>
      ))}
    </div>
  );
}

function progress(result: SentControl['result']): string {
  if (result === undefined) return 'sent, and waiting for the answer. It cannot be taken back.';
  return result.outcome === 'refused'
    ? `refused, so nothing changed. ${result.reason}`
    : `it may or may not have taken effect, so check the state. ${result.reason}`;
}
