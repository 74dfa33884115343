import type { Fleet } from '../breaker/fleet.js';
import type { Runtime } from '../breaker/runtime.js';

/** Lets the instances of an app share their verdicts. `redisState()` makes one. */
export interface SharedState {
  /** Called once for each app. Not for users. */
  join(runtime: Runtime): Fleet;
}
