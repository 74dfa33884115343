// A refusal takes no time, so a loop that calls again at once would spin: it would freeze the process, or run through
// all its rows in a moment. Such a caller is slowed down to the pace of the dependency's usual answers.
import type { BreakerCore } from '../breaker/breaker-core.js';
import { afterMicrotasks, afterRealTime, areTimersFake } from '../timers/real-time.js';
import type { Attempt } from './call.js';
import { Future } from './future.js';
import type { Outcome } from './outcome.js';
import { sleep } from './wait.js';

/** A caller is spinning after this many refusals, one after another, with no break in the promise jobs. */
const SPINNING_ROUNDS = 32;
/** For this long after a pause, two refusals show it. Otherwise each failed probe would cost a loop as many rows again. */
const REMEMBERED_MS = 5000;
/** Every so many rounds yield to the event loop anyway, for a loop that takes its breaks with `process.nextTick`. */
const ROUNDS_BETWEEN_YIELDS = 1024;
/** The pace while no answer has been seen. */
const UNKNOWN_PACE_MS = 10;

/** Counts rounds of refusals. Those that are made at the same moment, as by `Promise.all`, are one round. */
class Rounds {
  /** Rounds since the last break in the promise jobs. */
  unbroken = 0;
  total = 0;
  isInRound = false;
  private pausedAt = -Infinity;

  isSpinning(now: number): boolean {
    return this.unbroken > (now - this.pausedAt < REMEMBERED_MS ? 1 : SPINNING_ROUNDS);
  }

  endPause(now: number): void {
    this.pausedAt = now;
    this.setUnbroken(SPINNING_ROUNDS);
  }

  begin(): void {
    this.isInRound = true;
    void Promise.resolve().then(this.end);
    this.total++;
    this.setUnbroken(this.unbroken + 1);
  }

  private setUnbroken(rounds: number): void {
    // A pause ends in a timer's callback, and from there a tick would come before the caller's next promise job.
    if (this.unbroken === 0) void Promise.resolve().then(() => afterMicrotasks(this.noteBreak));
    this.unbroken = rounds;
  }

  private readonly end = (): void => void (this.isInRound = false);
  private readonly noteBreak = (): void => void (this.unbroken = 0);
}

const roundsByBreaker = new WeakMap<BreakerCore, Rounds>();

export function paceRefusal(attempt: Attempt, refusal: Outcome): Outcome | Future<Outcome> {
  const { call, cancellation } = attempt;
  let rounds = roundsByBreaker.get(call.core);
  if (rounds === undefined) roundsByBreaker.set(call.core, (rounds = new Rounds()));
  const isFirstOfRound = !rounds.isInRound;
  if (isFirstOfRound) rounds.begin();

  if (rounds.isSpinning(call.now)) return pause(attempt, rounds).then(() => cancellation.outcome ?? refusal);
  if (isFirstOfRound && rounds.total % ROUNDS_BETWEEN_YIELDS === 0) return pause(attempt).then(() => refusal);
  // A subscriber that subscribes again from its error handler, as `retry()` does, would overflow the stack.
  return isFirstOfRound || !call.adapter.isStream ? refusal : Future.from(Promise.resolve(refusal));
}

/** With `rounds`, it lasts as long as an answer, and a caller that comes straight back is paused again. */
function pause({ call, cancellation, permit }: Attempt, rounds?: Rounds): Future<void> {
  const { settings, dueAt, now } = call;
  const paceMs = Math.min(permit.kind.latency.meanMs || UNKNOWN_PACE_MS, settings.timeoutMs / 2, (dueAt - now) / 2);
  const pauseMs = rounds === undefined ? 0 : Math.max(1, Math.ceil(paceMs));
  const { done, end } = sleep(call, cancellation, pauseMs);
  // One turn of the event loop is enough for a yield, and sooner than any timer.
  if (pauseMs === 0) afterRealTime(end, 0);
  let isClockStopped = false;
  // A test may await many refusals and never move its fake timers, which may or may not include `performance.now()`.
  const endIfClockIsStopped = (seenAt: number): void => {
    if (done.isResolved) return;
    const now = performance.now();
    isClockStopped = now === seenAt || now > call.now + pauseMs;
    if (isClockStopped) end();
    else afterRealTime(() => endIfClockIsStopped(now), 1);
  };
  if (areTimersFake()) endIfClockIsStopped(NaN);
  return done.then(() => (isClockStopped ? undefined : rounds?.endPause(call.now)));
}
