import type { Fleet } from '../breaker/fleet.js';
import type { Runtime } from '../breaker/runtime.js';

/** How far an app's boot has come. Nest does not tell a module that a boot failed, so such a boot just never ends. */
export interface Boot {
  readonly awaitsBootstrap: boolean;
}

/** Lets the instances of an app share their verdicts. `redisState()` makes one. */
export interface SharedState {
  /** Called once for each app. Not for users. */
  join(runtime: Runtime, boot: Boot): Fleet;
}
