import type { AsyncResource } from 'node:async_hooks';
import { TimerList, type Timer, type TimerListOwner } from './timer-list.js';

export type { Timer };

/** An app with more lengths than this computes them, and is unlikely to use one again. */
const MOST_KEPT_LISTS = 32;

/** Closed timers that still have waits. One listener serves them all, since Node warns of a leak past ten. */
const closing = new Set<Timers>();

function fireBeforeExit(): void {
  for (const timers of closing) timers.fireAll();
  // One more turn of the loop, for waits that the woken calls start.
  setImmediate(() => {});
}

/** Every wait of one app. Setting and cancelling a timer costs a few pointer writes. */
export class Timers implements TimerListOwner {
  isClosed = false;
  private readonly byLength = new Map<number, TimerList>();
  private readonly lists = new Set<TimerList>();
  private latest: TimerList | undefined = undefined;

  get mayKeepEmptyList(): boolean {
    return !this.isClosed && this.lists.size <= MOST_KEPT_LISTS;
  }

  set<Argument>(
    ms: number,
    now: number,
    callback: (argument: Argument) => void,
    context?: AsyncResource,
    keepsAlive = true,
    argument?: Argument,
  ): Timer {
    let list = this.latest?.ms === ms ? this.latest : this.byLength.get(ms);
    // A test that installs or removes fake timers needs a list on the new clock.
    if (list === undefined || list.setTimeout !== setTimeout) list = this.openList(ms);
    if (list !== this.latest) this.latest = list;
    return list.add(now, callback, context, keepsAlive, argument);
  }

  /**
   * Waits stop keeping the process alive. Calls in flight still finish or time out, and if nothing else is left to
   * run, their timers fire early so that each call settles.
   */
  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    for (const list of this.lists) list.close();
    this.watchExit();
  }

  fireAll(): void {
    for (const list of this.lists) list.fireUntil(Infinity);
  }

  retire(list: TimerList): void {
    if (this.byLength.get(list.ms) === list) this.byLength.delete(list.ms);
    if (this.latest === list) this.latest = undefined;
    this.lists.delete(list);
    if (this.isClosed) this.watchExit();
  }

  private openList(ms: number): TimerList {
    const list = new TimerList(ms, this);
    this.byLength.set(ms, list);
    this.lists.add(list);
    if (this.isClosed) this.watchExit();
    return list;
  }

  private watchExit(): void {
    if (this.lists.size > 0) closing.add(this);
    else closing.delete(this);
    process.off('beforeExit', fireBeforeExit);
    if (closing.size > 0) process.on('beforeExit', fireBeforeExit);
  }
}
