import { Lane, type Alarm, type Sleeper } from './timer-list.js';

export type { Alarm, Sleeper };

/** Closed timers that still have alarms. One listener serves them all, since Node warns of a leak past ten. */
const closing = new Set<Timers>();

function ringBeforeExit(): void {
  for (const timers of closing) timers.ringAll();
  // One more turn of the loop, for waits that the woken calls start.
  setImmediate(() => {});
}

/** Every wait of one app. Setting and cancelling an alarm costs a few pointer writes. */
export class Timers {
  private readonly byLength = new Map<number, Lane>();
  private readonly lanes = new Set<Lane>();
  private latest: Lane | undefined = undefined;
  isClosed = false;

  set(ms: number, now: number, sleeper: Sleeper): Alarm {
    let lane = this.latest?.ms === ms ? this.latest : this.byLength.get(ms);
    // A test that installs or removes fake timers needs a lane on the new clock.
    if (lane === undefined || lane.setTimeout !== setTimeout) lane = this.openLane(ms);
    if (lane !== this.latest) this.latest = lane;
    const alarm = lane.add(now, sleeper);
    if (this.isClosed) {
      lane.unref();
      this.watchExit();
    }
    return alarm;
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

  private readonly retired = (lane: Lane): void => {
    if (this.byLength.get(lane.ms) === lane) this.byLength.delete(lane.ms);
    if (this.latest === lane) this.latest = undefined;
    this.lanes.delete(lane);
    if (this.isClosed) this.watchExit();
  };

  private openLane(ms: number): Lane {
    const lane = new Lane(ms, this.retired);
    this.byLength.set(ms, lane);
    this.lanes.add(lane);
    return lane;
  }

  private watchExit(): void {
    if (this.lanes.size > 0) closing.add(this);
    else closing.delete(this);
    process.off('beforeExit', ringBeforeExit);
    if (closing.size > 0) process.on('beforeExit', ringBeforeExit);
  }
}
