import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { BreakerDetail, DashboardView, History } from '../api.js';
import { Chart } from './chart.js';
import { Confirmation } from './confirmation.js';
import { amount, latency } from './format.js';
import { Incidents } from './incidents.js';
import { stack } from './outcomes.js';
import { Parts } from './parts.js';
import type { ControlRequest } from './server.js';
import { StateChanges } from './state-changes.js';
import { Summary } from './summary.js';
import type { Choice } from './use-choice.js';

interface Props {
  breaker: BreakerDetail;
  view: DashboardView;
  isStale: boolean;
  /** The key or target that is searched for. */
  search: string;
  onChoose(choice: Choice): void;
  onControl(request: ControlRequest): void;
}

export function Detail({ breaker, view, isStale, search, onChoose, onControl }: Props): JSX.Element {
  const [request, setRequest] = useState<ControlRequest>();
  const now = Date.parse(view.at);
  const access = view.controls ? { isDisabled: isStale, ask: setRequest } : undefined;

  return (
    <>
      <Summary breaker={breaker} now={now} access={access} />
      <Parts breaker={breaker} now={now} search={search} onChoose={onChoose} access={access} />
      <Charts history={breaker.history} />
      <Incidents title="This breaker's incidents" incidents={breaker.incidents} now={now} />
      {breaker.timeline.length > 0 && <StateChanges changes={breaker.timeline} />}
      {request && (
        <Confirmation
          request={request}
          breaker={breaker}
          view={view}
          onConfirm={onControl}
          onClose={() => setRequest(undefined)}
        />
      )}
    </>
  );
}

function Charts({ history }: { history: History }): JSX.Element {
  return (
    <section class="card" aria-label="Charts">
      <Chart
        title="Calls a second"
        note="retries included"
        at={history.at}
        lines={stack(history).map((layer) => ({ ...layer, colour: layer.outcome }))}
        format={amount}
      />
      <Chart
        title="Latency"
        note="over the 30 to 60 s before each point"
        at={history.at}
        lines={(['p50', 'p95'] as const).map((label) => ({ label, colour: label, values: history[label] }))}
        format={latency}
      />
    </section>
  );
}
