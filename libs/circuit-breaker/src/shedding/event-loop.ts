// Connects the shedder to this process's event loop. It follows the loop's turns only while requests keep arriving.
import { subscribe } from 'node:diagnostics_channel';
import { performance } from 'node:perf_hooks';
import { processWide } from '../errors/brand.js';
import { afterRealTime, areTimersFake } from '../timers/real-time.js';
import { LoadShedder, type Priority } from './load-shedder.js';

export class EventLoopWatch {
  private readonly shedder = new LoadShedder(() => performance.eventLoopUtilization().active);

  private constructor() {
    subscribe('net.server.socket', () => this.shedder.noteConnection());
  }

  /** All apps in a process share one event loop. */
  static get shared(): EventLoopWatch {
    return processWide('event-loop-watch', () => new EventLoopWatch());
  }

  /** Whether the process has time for a request. */
  admit(priorityOf: () => Priority): boolean {
    // A test with a fake clock must not depend on how fast its machine is.
    if (areTimersFake()) return true;
    if (!this.shedder.isFollowingTurns) afterRealTime(this.endTurn, 0);
    return this.shedder.admit(performance.now(), priorityOf);
  }

  private readonly endTurn = (): void => {
    this.shedder.endTurn(performance.now());
    if (this.shedder.isFollowingTurns) afterRealTime(this.endTurn, 0);
  };
}
