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
  /** Names the method in messages. */
  readonly method?: string;
  /** Names its kind of call. Default: `method`. */
  readonly kindName?: string;
}

/** The options of one method, or of one `execute`. Its settings follow the breaker's as they change. */
export class CallConfig {
  /** Empty if the work has no name. */
  readonly method: string;
  readonly kindName: string;
  private basis: Layer | undefined = undefined;
  private resolved: CallSettings | undefined = undefined;

  constructor(
    readonly core: BreakerCore,
    private readonly layers: CallLayers = {},
  ) {
    this.method = layers.method ?? '';
    this.kindName = layers.kindName ?? (this.method || 'execute()');
  }

  get settings(): CallSettings {
    if (this.basis !== this.core.options) {
      this.basis = this.core.options;
      this.resolved = resolveCall(merge(this.layers.builtIn, this.basis, this.layers.own));
    }
    return this.resolved!;
  }

  /** The same options for the method of this name. */
  named(method: string, kindName?: string): CallConfig {
    return new CallConfig(this.core, { ...this.layers, method, kindName });
  }
}
