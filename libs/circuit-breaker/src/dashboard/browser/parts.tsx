import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { BreakerDetail, CircuitListing, CircuitView, HostView } from '../api.js';
import { StandingBadge, StateBadge } from './badge.js';
import { Button } from './button.js';
import { Controls, type ControlAccess } from './controls.js';
import { counted, facts, latency, percent } from './format.js';
import { Kinds } from './kinds.js';
import { Name } from './name.js';
import { linkTo, type Choice } from './use-choice.js';
import {
  beginning,
  fleetView,
  hostFigures,
  hostTrouble,
  outlook,
  partName,
  reason,
  stateName,
  trialResult,
  whyHeldBack,
} from './wording.js';

interface Props {
  breaker: BreakerDetail;
  /** The server's time. */
  now: number;
  search: string;
  onChoose(choice: Choice): void;
  access: ControlAccess | undefined;
}

/** A pool's targets, the hosts of `http`, or another breaker's keys. A key can be controlled before its first call. */
export function Parts({ breaker, now, search, onChoose, access }: Props): JSX.Element | null {
  const { name, parts, circuits, listing } = breaker;
  const card = useRef<HTMLElement>(null);
  const list = useRef<HTMLUListElement>(null);
  const [unlockedKey, setUnlockedKey] = useState<string>();

  useLayoutEffect(() => {
    list.current?.scrollTo(0, 0);
    // A link that names a key leads to that key, which on a phone lies below the first screen.
    if (listing.search !== '' && !document.activeElement?.matches('input'))
      card.current?.scrollIntoView({ block: 'nearest' });
  }, [listing.search, listing.page]);

  if (parts === undefined && access === undefined && search === '') return null;
  const kind = partName(breaker);
  const title = `${kind.charAt(0).toUpperCase()}${kind.slice(1)}s`;
  const isUnknown = listing.search !== '' && !listing.hasExactMatch;
  // One list, so that a key keeps its row and the focus when a control makes its circuit.
  const rows: (CircuitView | string)[] = isUnknown && kind !== 'target' ? [...circuits, listing.search] : circuits;
  // Text that is part of real keys is most likely a search, so its controls take one more step.
  const isLocked = circuits.length > 0 && unlockedKey !== listing.search;

  return (
    <section ref={card} class="card" aria-label={title}>
      <header>
        <div class="title">
          <h2>{title}</h2> <p class="muted">{summary(breaker)}</p>
        </div>
        <input
          type="search"
          placeholder={`Find a ${kind}`}
          aria-label={`Find a ${kind}`}
          value={search}
          onInput={({ currentTarget }) => onChoose({ breaker: name, circuit: currentTarget.value || undefined })}
        />
      </header>
      <ul ref={list} class="parts">
        {rows.map((row) => (
          <li key={typeof row === 'string' ? row : (row.key ?? row.target)}>
            {typeof row === 'string' ? <UnknownKey name={row} noun={kind} /> : <Part circuit={row} now={now} />}
            {access && typeof row === 'string' && circuits.length > 0 && (
              <button aria-expanded={!isLocked} onClick={() => setUnlockedKey(isLocked ? row : undefined)}>
                {isLocked ? 'Control it anyway' : 'Hide its controls'}
              </button>
            )}
            {access && !(typeof row === 'string' && isLocked) && (
              <Controls circuit={typeof row === 'string' ? { name, key: row } : row} access={access} />
            )}
          </li>
        ))}
      </ul>
      {isUnknown && rows.length === 0 && <p class="empty">No target has that in its name.</p>}
      {listing.pages > 1 && (
        <Pager listing={listing} onTurn={(page) => onChoose({ breaker: name, circuit: search, page: String(page) })} />
      )}
    </section>
  );
}

function summary(breaker: BreakerDetail): string {
  const { parts, override, heldByGauge } = breaker;
  const kind = partName(breaker);
  if (override !== undefined) return `The breaker is ${stateName(override)}, and so is every ${kind}`;
  if (heldByGauge) return `A gauge holds every ${kind} open, unless it is forced`;
  return parts ? `${parts.notClosed} of ${counted(parts.count, kind)} not closed` : `No call has had a ${kind} so far`;
}

function Part({ circuit, now }: { circuit: CircuitView | HostView; now: number }): JSX.Element {
  const { name, key, target, state, override, window, fleet, heldBack } = circuit;
  const isHost = 'standing' in circuit;
  const trial = trialResult(circuit);
  const figures = facts(
    window.calls > 0 ? `${percent(window.failureRate)} of ${counted(window.calls, 'call')} failed` : 'No recent calls',
    // A key has no latency of its own.
    target !== undefined && window.calls > 0 && `p95 ${latency(circuit.latency.p95)}`,
  );
  return (
    <div>
      <p class="title">
        <a href={linkTo({ breaker: name, circuit: key ?? target })}>
          <Name name={key ?? target!} />
        </a>
        {isHost ? <StandingBadge of={circuit} /> : <StateBadge state={state} />}
        {heldBack && <span class="tag">held back</span>}
        {override !== undefined && override !== state && (
          <span class="tag">{stateName(override)}, but the breaker's override wins</span>
        )}
      </p>
      {isHost && <p>{hostFigures(circuit)}</p>}
      <p class="muted">
        {facts(isHost ? hostTrouble(circuit) : state === 'closed' ? figures : reason(circuit), outlook(circuit))}
      </p>
      {heldBack && (
        <p>
          Gets {percent(heldBack.share)} of its turns, because {whyHeldBack(heldBack)}
        </p>
      )}
      {state !== 'closed' && <p class="muted">{beginning(circuit, now)}</p>}
      {fleet && <p class="muted">{fleetView(fleet)}</p>}
      {trial && <p class="muted">{trial}</p>}
      <Kinds of={circuit} />
    </div>
  );
}

function UnknownKey({ name, noun }: { name: string; noun: string }): JSX.Element {
  return (
    <div>
      <p class="muted">
        No {noun} here is named exactly <Name name={name} />. It is unused, or was forgotten.
      </p>
    </div>
  );
}

function Pager({ listing, onTurn }: { listing: CircuitListing; onTurn(page: number): void }): JSX.Element {
  const { page, pages, matches } = listing;
  return (
    <footer>
      Page {page} of {pages} ({matches.toLocaleString('en')} in all)
      <div class="controls">
        <Button isDisabled={page === 1} onClick={() => onTurn(page - 1)}>
          Previous
        </Button>
        <Button isDisabled={page === pages} onClick={() => onTurn(page + 1)}>
          Next
        </Button>
      </div>
    </footer>
  );
}
