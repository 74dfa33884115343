import { LinkedList, type Linked } from './linked-list.js';
import { afterThisTurn, areTimersFake } from './real-time.js';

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

/** Alarms of one length. They fall due in the order they were set, so they share a queue and one Node timer. */
export class Lane {
  readonly setTimeout = setTimeout;
  private readonly clearTimeout = clearTimeout;
  private readonly isFake = areTimersFake();
  private readonly alarms = new LinkedList<Alarm>();
  private timer: NodeJS.Timeout | undefined = undefined;
  private timerDueAt = 0;
  private keepsAlive = true;
  private isEmptied = false;

  constructor(
    readonly ms: number,
    private readonly retired: (lane: Lane) => void,
  ) {}

  add(now: number, sleeper: Sleeper): Alarm {
    const alarm = new Alarm(this, now + this.ms, sleeper);
    this.alarms.append(alarm);
    if (this.timer === undefined) this.arm(alarm.dueAt, this.ms);
    return alarm;
  }

  /** A real timer outlives its last alarm until the end of the turn, because the next call usually wants it again. */
  remove(alarm: Alarm): void {
    this.alarms.remove(alarm);
    if (this.alarms.size > 0 || this.isEmptied) return;
    if (this.isFake) return this.retire();
    this.isEmptied = true;
    afterThisTurn(this.retireIfEmpty);
  }

  /** From now on the lane keeps no process alive. */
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

  private retire(): void {
    if (this.timer !== undefined) this.clearTimeout.call(undefined, this.timer);
    this.timer = undefined;
    this.retired(this);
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
    this.isEmptied = false;
    if (this.alarms.size === 0) this.retire();
  };
}
