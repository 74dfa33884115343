import { merge, resolveCall } from '../config/resolve.js';
import type { Layer } from '../config/schema.js';
import type { CallSettings } from '../config/settings.js';
import type { BreakerCore } from './breaker-core.js';

/** Where a call's options sit among its breaker's. */
export interface CallLayers {
  /** Replaces built-in defaults, and yields to anything that the user set. */
  readonly builtIn?: Layer;
  /** The method's own options, which beat the breaker's. */
  readonly own?: Layer;
}

/** A place that calls through a breaker. Its settings follow the breaker's as they change. */
export class CallConfig {
  private basis: Layer | undefined = undefined;
  private resolved: CallSettings | undefined = undefined;

  constructor(
    readonly core: BreakerCore,
    private readonly options: CallLayers = {},
  ) {}

  get settings(): CallSettings {
    if (this.basis !== this.core.options) {
      this.basis = this.core.options;
      this.resolved = resolveCall(merge(this.options.builtIn, this.basis, this.options.own));
    }
    return this.resolved!;
  }
}
