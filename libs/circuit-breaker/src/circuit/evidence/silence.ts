// The one definition of a hang: calls that are overdue for their kind, and that go on being unanswered.
import { groupBy } from 'es-toolkit';
import type { Decision, Permit, Trip } from '../permit.js';
import { LATENCY, PROBES, SILENCE } from '../tuning.js';
import type { CallKind } from './call-kind.js';
import type { OrderedCusum } from './ordered-cusum.js';

/** The calls in flight that are overdue, oldest first. It lets go of those that have been out for long and show nothing. */
export function findOverdue(calls: OrderedCusum<Permit>, now: number): Permit[] {
  const overdue: Permit[] = [];
  for (const call of calls) {
    const ageMs = now - call.startedAt;
    if (call.stage === 'awaited' && ageMs < LATENCY.marginMs) break;
    if (call.stage === 'awaited' && call.startedAt >= call.kind.provedAliveAt) {
      if (ageMs >= call.kind.latency.overdueMs) overdue.push(call);
    } else if (ageMs >= SILENCE.longestMs) calls.settle(call, 0);
  }
  return overdue;
}

/** The overdue calls that have hung for good, and that the default timeout would have ended had it been able to. */
export function findHung(overdue: readonly Permit[], now: number): Permit[] {
  return overdue.filter((permit) => permit.limitMs === Infinity && permit.call.isTimeoutDefault && isHung(permit, now));
}

function isHung({ startedAt, kind }: Permit, now: number): boolean {
  return now - startedAt >= kind.latency.hangMs;
}

/** Too many calls are overdue. New calls of their kinds are held, but for one a second that tests it. */
export class Silence {
  private nextTestAt = 0;
  private readonly endsAt: number;

  private constructor(
    readonly kinds: Set<CallKind>,
    /** If so, any answer ends it. Otherwise it is the silence of one kind, and a prompt answer may be from a cache. */
    readonly isTotal: boolean,
    readonly since: number,
    private readonly first: Permit,
    forMs: number,
  ) {
    this.endsAt = since + forMs;
  }

  /** The silences that the overdue calls show, given when the dependency last answered anything. */
  static find(overdue: readonly Permit[], heardAt: number, now: number): Silence[] {
    const found: Silence[] = [];
    const add = (calls: readonly Permit[], isTotal: boolean, forMs?: number): void => {
      const kinds = new Set(calls.map(({ kind }) => kind));
      forMs ??= Math.max(...Array.from(kinds, ({ latency }) => latency.hangMs));
      found.push(new Silence(kinds, isTotal, now, calls[0]!, forMs));
    };
    const unheard = overdue.filter(({ startedAt }) => startedAt >= heardAt);
    const witness = unheard[SILENCE.fewestCalls - 1];
    if (witness !== undefined && now - witness.startedAt >= SILENCE.longestMs && isHung(witness, now))
      add(unheard, true, 0);
    else if (unheard.length >= SILENCE.overdueCalls) add(unheard, true);
    if (overdue.length < SILENCE.overdueCalls) return found;
    for (const calls of Object.values(groupBy(overdue, ({ kind }) => `kind ${kind.name}`))) {
      if (calls.length >= SILENCE.overdueCalls) add(calls, false);
    }
    return found;
  }

  /** Whether the other says no more than this one does. A total silence takes in the kinds that join it later. */
  absorbs(other: Silence): boolean {
    const isSame = this.isTotal ? other.isTotal : !other.isTotal && other.kind === this.kind;
    if (isSame) for (const kind of other.kinds) this.kinds.add(kind);
    return isSame;
  }

  /** The kind of its oldest call. */
  get kind(): CallKind {
    return this.first.kind;
  }

  /** Set once it has lasted long enough to be a hang. */
  verdict(now: number): Trip | undefined {
    if (now < this.endsAt) return undefined;
    const { startedAt } = this.first;
    return { rule: 'silence', value: Math.round(now - startedAt), threshold: Math.round(this.endsAt - startedAt) };
  }

  admit(permit: Permit, now: number): Decision {
    if (now < this.nextTestAt) return 'hold';
    this.nextTestAt = now + PROBES.everyMs;
    permit.isTest = true;
    return 'pass';
  }
}

/** The silences that a circuit suspects: that of all its calls, and those of single kinds. */
export class Silences {
  private list: Silence[] = [];

  get isEmpty(): boolean {
    return this.list.length === 0;
  }

  of(kind: CallKind): Silence | undefined {
    return this.list.find(({ kinds }) => kinds.has(kind));
  }

  add(found: Silence): void {
    if (!this.list.some((known) => known.absorbs(found))) this.list.push(found);
  }

  /** Takes out the first that has lasted long enough to be a hang. */
  takeLasting(now: number): Silence | undefined {
    const lasting = this.list.find((silence) => silence.verdict(now) !== undefined);
    this.end((silence) => silence === lasting);
    return lasting;
  }

  endTotal(): void {
    this.end(({ isTotal }) => isTotal);
  }

  endFor(kind: CallKind): void {
    this.end(({ kinds }) => kinds.has(kind));
  }

  private end(isEnded: (silence: Silence) => boolean): void {
    this.list = this.list.filter((silence) => !isEnded(silence));
  }
}
