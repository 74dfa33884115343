import { KINDS, PROBES } from '../tuning.js';
import { CallKind, type CallTraits } from './call-kind.js';
import { PathNames } from './path-names.js';

const OTHER_CALLS = 'other calls';

/** A bounded number of kinds. One that has been idle for a while gives way to a new one. */
class KindTable extends Map<string, CallKind> {
  private sweptAt = -Infinity;

  hasRoom(now: number): boolean {
    if (this.size >= KINDS.most && now - this.sweptAt >= PROBES.everyMs) {
      this.sweptAt = now;
      for (const [id, { inFlight, usedAt }] of this)
        if (inFlight === 0 && now - usedAt >= PROBES.staleMs) this.delete(id);
    }
    return this.size < KINDS.most;
  }

  add(id: string, name: string): CallKind {
    const kind = new CallKind(name);
    this.set(id, kind);
    return kind;
  }
}

/** The kinds of call that one circuit tells apart. */
export class Kinds {
  latest: CallKind | undefined = undefined;
  /** Most circuits serve one kind, and need no table. */
  private named: KindTable | undefined = undefined;
  private paths: PathNames | undefined = undefined;
  private pooled: CallKind | undefined = undefined;
  /** By name and credentials, for those that have had a 429. */
  private throttled: KindTable | undefined = undefined;
  private throttledCount = 0;

  of(call: CallTraits, now: number): CallKind {
    const { latest } = this;
    const named = latest?.name === call.kindName ? latest : (this.latest = this.lookUp(call.kindName, now));
    named.usedAt = now;
    if (this.throttled === undefined) return named;
    const kind = this.throttled.get(`${call.credentials()} ${named.name}`) ?? named;
    kind.usedAt = now;
    return kind;
  }

  /** A 429 belongs to the call's credentials too, so those get a kind of their own. Its name does not show them. */
  ofThrottled(call: CallTraits, now: number): CallKind {
    const [kind, credentials] = [this.of(call, now), call.credentials()];
    if (credentials === undefined || kind !== this.latest || !(this.throttled ??= new KindTable()).hasRoom(now))
      return kind;
    this.throttled.add(`${credentials} ${kind.name}`, `${kind.name} (credentials ${++this.throttledCount})`);
    return this.of(call, now);
  }

  /** Whether some kind other than this one has succeeded lately, and has not failed since. */
  isAnotherWell(kind: CallKind, now: number): boolean {
    const all = [this.latest, this.pooled, ...(this.named?.values() ?? []), ...(this.throttled?.values() ?? [])];
    return all.some((other) => other !== kind && other?.isUnsuspected && now - other.succeededAt < PROBES.staleMs);
  }

  private lookUp(name: string, now: number): CallKind {
    if (this.latest === undefined) return new CallKind(name);
    const named = (this.named ??= new KindTable().set(this.latest.name, this.latest));
    const known = named.get(name);
    if (known !== undefined) return known;
    const paths = (this.paths ??= new PathNames());
    // Popular ids come again too, so that earns a kind only while half of them are free.
    const general = named.size < KINDS.most / 2 && paths.comesAgain(name) ? name : paths.generalise(name, now);
    const kind = named.get(general) ?? (named.hasRoom(now) ? named.add(general, general) : undefined);
    return kind ?? (this.pooled ??= new CallKind(OTHER_CALLS));
  }
}
