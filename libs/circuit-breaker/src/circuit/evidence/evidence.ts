import { DEFAULT_TIMEOUT_MS } from '../../config/resolve.js';
import type { Permit } from '../permit.js';
import { KINDS, LATENCY, LIMIT } from '../tuning.js';
import { isQueue, lateMsOf, type CountedKind, type Sample } from './sample.js';
import { Silence, Silences } from './silence.js';

/** What a circuit's samples show. */
export class Evidence {
  /** Calls that wait for their answer. Unlike a breaker's count, it leaves out streams that are flowing. */
  inFlight = 0;
  /** When the latest answer or error arrived. */
  heardAt = -Infinity;
  /** The silences that are suspected. They are forgotten when the circuit's state changes. */
  silences: Silences | undefined = undefined;
  /** The latest start of a call that succeeded. */
  private succeededAt = -Infinity;
  private startedAt = 0;
  private lateInARow = 0;
  /** How long callers who then gave up have waited since `heardAt`, counting overlaps once, and until when. */
  private vainMs = 0;
  private vainUntil = -Infinity;

  noteStart(permit: Permit, now: number): void {
    permit.startedAt = this.startedAt = now;
    permit.inFlight = this.inFlight++;
    permit.kind.inFlight++;
    permit.isEarly = permit.kind.latency.noteStart();
  }

  noteEnd({ kind, isEarly }: Permit): void {
    this.inFlight--;
    kind.inFlight--;
    if (isEarly) kind.latency.noteEarlyEnd();
  }

  noteSuccess({ kind, startedAt }: Sample): void {
    kind.noteSuccess(startedAt);
    if (startedAt > this.succeededAt) this.succeededAt = startedAt;
  }

  /**
   * The dependency has answered, well or not. Returns whether that proves its kind alive: it was overdue, or a test.
   * A result that is ignored may not have come from the dependency, unless it was overdue.
   */
  noteAnswer(permit: Permit, latencyMs: number, counted: CountedKind, isUsual: boolean, now: number): boolean {
    const { kind } = permit;
    const isOverdue = latencyMs >= LATENCY.marginMs && latencyMs >= kind.latency.overdueMs;
    if (counted === 'success') kind.latency.noteAnswer(latencyMs, isUsual, now);
    if (counted === 'ignore' && !isOverdue) return false;
    this.heardAt = now;
    this.silences?.endTotal();
    if (!isOverdue && !permit.isTest) return false;
    kind.provedAliveAt = now;
    this.silences?.endFor(kind);
    return true;
  }

  /** Notes the calls that are overdue, and returns a silence that has now lasted long enough to be a hang. */
  noteOverdue(overdue: readonly Permit[], now: number): Silence | undefined {
    for (const found of Silence.find(overdue, this.heardAt, now)) (this.silences ??= new Silences()).add(found);
    const lasting = this.silences?.takeLasting(now);
    if (this.silences?.isEmpty) this.silences = undefined;
    return lasting;
  }

  /** Whether some call that began after that time has succeeded. */
  hasSucceededSince(time: number): boolean {
    return this.succeededAt > time;
  }

  /**
   * Whether the kind keeps failing, though a call of another has since been sent and has succeeded. Timeouts can come
   * all at once, so a call that was sent while this one was out counts too.
   */
  failsAlone({ kind, startedAt }: Sample): boolean {
    const since = kind.succeededAt > startedAt ? kind.failingSince : Math.min(kind.failingSince, startedAt);
    return kind.failures >= KINDS.failuresApart && this.hasSucceededSince(since);
  }

  /** Notes an answer, and returns whether it shows a growing queue: answers are late, while calls come and pile up. */
  showsQueue({ kind, latencyMs, limitMs, startedAt, inFlight }: Sample): boolean {
    // A queue of calls with no time limit is only logged, from when the default timeout would be in danger.
    if (
      latencyMs <= kind.latency.usualMs ||
      latencyMs <= lateMsOf(kind, limitMs < Infinity ? limitMs : DEFAULT_TIMEOUT_MS)
    ) {
      this.lateInARow = 0;
      return false;
    }
    if (!isQueue(++this.lateInARow, this.inFlight)) return false;
    return this.startedAt - startedAt > latencyMs / 2 && this.inFlight >= inFlight + LIMIT.first;
  }

  /** Whether the latest answer in a closed circuit was late. */
  get isLate(): boolean {
    return this.lateInARow > 0;
  }

  /** Notes a call that its caller gave up, and returns how long such callers have now waited with nothing answered. */
  addVainWait({ kind, startedAt }: Sample, now: number): number {
    if (now - startedAt < kind.latency.meanMs) return 0;
    if (this.heardAt >= this.vainUntil) [this.vainMs, this.vainUntil] = [0, this.heardAt];
    this.vainMs += now - Math.max(startedAt, this.vainUntil);
    this.vainUntil = now;
    return this.vainMs;
  }
}
