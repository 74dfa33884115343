import { LinkedList, type Linked } from './linked-list.js';
import { afterThisTurn } from './real-time.js';

/** Woken from a shared timer, so it must restore its own async context and must not throw. */
export interface Sleeper {
  wake(): void;
}

export class Alarm implements Linked<Alarm> {
  previous: Alarm | undefined = undefined;
  next: Alarm | undefined = undefined;

  constructor(
    private lane: Lane | undefined,
    readonly dueAt: number,
    private readonly sleeper: Sleeper,
  ) {}

  cancel(): void {
    this.lane?.remove(this);
    this.lane = undefined;
  }

  ring(): void {
    this.cancel();
    this.sleeper.wake();
  }
}

/** Closed timers that still have alarms. One listener serves them all, since Node warns of a leak past ten. */
const closing = new Set<Timers>();

function ringBeforeExit(): void {
  for (const timers of closing) timers.ringAll();
  // One more turn of the loop, for waits that the woken calls start.
  setImmediate(() => {});
}

/**
 * Every wait of one app. Alarms of the same length fall due in the order they were set, so they share a queue and one
 * Node timer: setting and cancelling one costs a few pointer writes.
 */
export class Timers {
  private readonly byLength = new Map<number, Lane>();
  private readonly lanes = new Set<Lane>();
  isClosed = false;

  set(ms: number, now: number, sleeper: Sleeper): Alarm {
    let lane = this.byLength.get(ms);
    // A test that installs or removes fake timers needs a lane on the new clock.
    if (lane === undefined || lane.setTimeout !== setTimeout) lane = this.openLane(ms);
    return lane.add(now, sleeper);
  }

  /**
   * Waits stop keeping the process alive. Calls in flight still finish or time out, and if nothing else is left to
   * run, their alarms ring early so that each call settles.
   */
  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    for (const lane of this.lanes) lane.unref();
    this.watchExit();
  }

  ringAll(): void {
    for (const lane of this.lanes) lane.ringUntil(Infinity);
  }

  private openLane(ms: number): Lane {
    const lane: Lane = new Lane(ms, () => {
      if (this.byLength.get(ms) === lane) this.byLength.delete(ms);
      this.lanes.delete(lane);
      if (this.isClosed) this.watchExit();
    });
    this.byLength.set(ms, lane);
    this.lanes.add(lane);
    if (this.isClosed) {
      lane.unref();
      this.watchExit();
    }
    return lane;
  }

  private watchExit(): void {
    if (this.lanes.size > 0) closing.add(this);
    else closing.delete(this);
    process.off('beforeExit', ringBeforeExit);
    if (closing.size > 0) process.on('beforeExit', ringBeforeExit);
  }
}

class Lane {
  readonly setTimeout = setTimeout;
  private readonly clearTimeout = clearTimeout;
  private readonly alarms = new LinkedList<Alarm>();
  private timer: NodeJS.Timeout | undefined = undefined;
  private timerDueAt = 0;
  private keepsAlive = true;
  private retiring = false;

  constructor(
    private readonly ms: number,
    private readonly retired: () => void,
  ) {}

  add(now: number, sleeper: Sleeper): Alarm {
    const alarm = new Alarm(this, now + this.ms, sleeper);
    this.alarms.append(alarm);
    if (this.timer === undefined) this.arm(alarm.dueAt, this.ms);
    return alarm;
  }

  /** The timer outlives its last alarm until the end of the turn: the next call usually wants it again. */
  remove(alarm: Alarm): void {
    this.alarms.remove(alarm);
    if (this.alarms.size > 0 || this.retiring) return;
    this.retiring = true;
    afterThisTurn(this.retireIfEmpty);
  }

  unref(): void {
    this.keepsAlive = false;
    this.timer?.unref();
  }

  ringUntil(now: number): void {
    while (this.alarms.first !== undefined && this.alarms.first.dueAt <= now) this.alarms.first.ring();
  }

  private arm(dueAt: number, ms: number): void {
    this.timerDueAt = dueAt;
    this.timer = this.setTimeout.call(undefined, this.onTimer, Math.ceil(ms));
    if (!this.keepsAlive) this.timer.unref();
  }

  private readonly onTimer = (): void => {
    // Trusting the timer over the clock serves fake timers that leave `performance.now()` alone.
    const now = Math.max(performance.now(), this.timerDueAt);
    try {
      this.ringUntil(now);
    } finally {
      this.timer = undefined;
      const { first } = this.alarms;
      if (first !== undefined) this.arm(first.dueAt, first.dueAt - now);
    }
  };

  private readonly retireIfEmpty = (): void => {
    this.retiring = false;
    if (this.alarms.size > 0) return;
    if (this.timer !== undefined) this.clearTimeout.call(undefined, this.timer);
    this.timer = undefined;
    this.retired();
  };
}
