// Decides which requests to refuse while the process cannot keep up. It has no clock or timer of its own.
//
// Requests queue in the kernel, where they cannot be counted. But each turn of the event loop reads every request that
// waits on an open connection, and accepts one new connection. So the queue has been read to its end after a turn that
// accepted none. The turns up to there are a *sweep*, and no request waits longer than its own sweep and the one before.
//
// Shedding begins when a sweep is long and the loop has had no rest for a while. From then on each sweep admits
// requests for a short time and refuses the rest, until the process could have served them all.

/** Which requests go last when the process sheds load. */
export type Priority = 'low' | 'normal' | 'high';

/** While shedding, a request is refused if its sweep and the one before have taken this long. */
const LONGEST_WAIT_MS: Record<Priority, number> = { low: 20, normal: 45, high: 1000 };
/** The sweep before counts for at most this, or one that a flood of refusals made long would leave the next no time. */
const MOST_CARRIED_MS = 25;

/** A sweep must be this long to begin shedding. A process that is always busy but answers promptly is keeping up. */
const LONG_SWEEP_MS = 250;
/** One with fewer requests than this has no queue to speak of, and may be long with work that no refusal would spare. */
const LONG_SWEEP_REQUESTS = 20;
/** The time without rest must be long too. At half of capacity, random arrivals almost never make 50 requests in a row. */
const BUSY_MS = 1000;
const BUSY_REQUESTS = 50;
/** Handlers that wait for I/O leave gaps even under overload, so a loop that works this share of the time has no rest. */
const BUSY_SHARE = 0.9;

/** A gap between requests that is this many times any before it is a stall, such as a garbage collection or the boot. */
const STALL_RATIO = 5;
/** A process gets this many times a stall's length to catch up. At half of capacity it needs two, with the stall itself. */
const CATCH_UP_RATIO = 3;
const LONGEST_STALL_MS = 2000;

/** Clients that reconnect at once can keep a sweep from ending, so one that has only refused for this long is ended. */
const LONGEST_REFUSING_MS = 50;

/** The time after a refusal is taken for its cost, up to this. Any more was other requests' work. */
const DEAREST_REFUSAL_MS = 1;

/** Shedding ends after a period in which there was clearly time to serve every request. */
const PERIOD_MS = 1000;

/** A stretch of time in which the loop has had next to no rest. */
interface BusySpell {
  readonly startedAt: number;
  readonly activeMsAtStart: number;
  requests: number;
  lastEventAt: number;
  longestGapMs: number;
  stallMs: number;
}

/** What has happened since shedding was last found to be needed. */
interface Period {
  readonly startedAt: number;
  readonly activeMsAtStart: number;
  /** What an admitted request cost in the period before. */
  readonly costMs: number;
  admitted: number;
  refused: number;
  refusalsMs: number;
}

export class LoadShedder {
  /** Whether `endTurn` must be called at the end of this turn of the event loop. */
  isFollowingTurns = false;
  private spell: BusySpell | undefined = undefined;
  /** Set while shedding. */
  private period: Period | undefined = undefined;
  private activeMsAtRest = 0;
  private sweepStartedAt = 0;
  private lastSweepMs = 0;
  private requestsInSweep = 0;
  private admittedInSweep = 0;
  /** The cost of the refusals since the last admission, if this sweep has any. */
  private refusingMs: number | undefined = undefined;
  private hasRequest = false;
  private hasConnection = false;

  /** `activeMs` reads how long the event loop has worked in all. */
  constructor(private readonly activeMs: () => number) {}

  /** Whether to serve a request. Its priority is asked for only while shedding. */
  admit(now: number, priorityOf: () => Priority): boolean {
    if (!this.isFollowingTurns) this.wake(now);
    const spell = this.spell!;
    this.hasRequest = true;
    spell.requests++;
    this.requestsInSweep++;
    this.noteEvent(now);
    this.period = this.period === undefined ? this.beginIfBehind(spell, now) : this.review(this.period, now);
    if (this.period === undefined) return true;

    const priority = priorityOf();
    // A handler that waits for I/O first has yet to take its time.
    const takenMs = Math.max(now - this.sweepStartedAt, this.admittedInSweep * this.period.costMs);
    const isAdmitted = Math.min(this.lastSweepMs, MOST_CARRIED_MS) + takenMs < LONGEST_WAIT_MS[priority];
    if (isAdmitted) this.admittedInSweep++;
    this.period[isAdmitted ? 'admitted' : 'refused']++;
    this.refusingMs = isAdmitted ? undefined : (this.refusingMs ?? 0);
    return isAdmitted;
  }

  noteConnection(): void {
    this.hasConnection = true;
  }

  endTurn(now: number): void {
    this.noteEvent(now);
    if (!this.hasConnection) this.beginSweep(now, now - this.sweepStartedAt);
    else if ((this.refusingMs ?? 0) >= LONGEST_REFUSING_MS) this.beginSweep(now, 0);
    if (!this.hasConnection && !this.hasRequest) {
      this.isFollowingTurns = false;
      this.activeMsAtRest = this.activeMs();
    }
    this.hasConnection = this.hasRequest = false;
  }

  private wake(now: number): void {
    const { spell } = this;
    const activeMs = this.activeMs();
    this.isFollowingTurns = true;
    this.beginSweep(now, 0);
    const workedMs = activeMs - this.activeMsAtRest;
    if (spell !== undefined && activeMs - spell.activeMsAtStart >= BUSY_SHARE * (now - spell.startedAt)) {
      // Handlers that had waited for I/O may have run all this while, and kept this sweep's requests waiting.
      if (this.period === undefined) this.sweepStartedAt -= workedMs;
      return;
    }
    // Whatever the loop has done since the last request may have been one stall, which has only just ended.
    this.spell = {
      startedAt: now,
      activeMsAtStart: activeMs,
      requests: 0,
      lastEventAt: now,
      longestGapMs: 0,
      stallMs: workedMs,
    };
  }

  private noteEvent(now: number): void {
    const spell = this.spell!;
    const gapMs = now - spell.lastEventAt;
    if (gapMs > STALL_RATIO * spell.longestGapMs) spell.stallMs = Math.max(spell.stallMs, gapMs);
    spell.longestGapMs = Math.max(spell.longestGapMs, gapMs);
    spell.lastEventAt = now;
    if (this.refusingMs === undefined || this.period === undefined) return;
    const refusalMs = Math.min(gapMs, DEAREST_REFUSAL_MS);
    this.refusingMs += refusalMs;
    this.period.refusalsMs += refusalMs;
  }

  private beginSweep(now: number, lastSweepMs: number): void {
    this.sweepStartedAt = now;
    this.lastSweepMs = lastSweepMs;
    this.requestsInSweep = this.admittedInSweep = 0;
    this.refusingMs = undefined;
  }

  private beginIfBehind({ startedAt, requests, stallMs }: BusySpell, now: number): Period | undefined {
    const sweepMs = now - this.sweepStartedAt;
    const graceMs = BUSY_MS + CATCH_UP_RATIO * Math.min(stallMs, LONGEST_STALL_MS);
    if (sweepMs < LONG_SWEEP_MS || this.requestsInSweep < LONG_SWEEP_REQUESTS) return undefined;
    if (requests < BUSY_REQUESTS || now - startedAt < graceMs) return undefined;
    // The time that others took before shedding began must not count against a request of high priority.
    this.beginSweep(now, sweepMs);
    return this.beginPeriod(now, (now - startedAt) / requests);
  }

  /** The period to go on with, if shedding is still needed. */
  private review(period: Period, now: number): Period | undefined {
    const { startedAt, activeMsAtStart, admitted, refused, refusalsMs } = period;
    if (now - startedAt < PERIOD_MS) return period;
    const costMs = (this.activeMs() - activeMsAtStart - refusalsMs) / Math.max(admitted, 1);
    // A count of random arrivals varies by about its square root.
    const mostRequests = admitted + refused + Math.sqrt(admitted + refused);
    return refused > 0 && mostRequests * costMs >= now - startedAt ? this.beginPeriod(now, costMs) : undefined;
  }

  private beginPeriod(now: number, costMs: number): Period {
    return { startedAt: now, activeMsAtStart: this.activeMs(), costMs, admitted: 0, refused: 0, refusalsMs: 0 };
  }
}
