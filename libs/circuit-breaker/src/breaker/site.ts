import { merge, resolveCall } from '../options/resolve.js';
import type { Layer } from '../options/schema.js';
import type { CallSettings } from '../options/settings.js';
import type { Engine } from './engine.js';

/** Where a call's options sit among its breaker's. */
export interface SiteOptions {
  /** Replaces built-in defaults, and yields to anything that the user set. */
  readonly builtIn?: Layer;
  /** The method's own options, which beat the breaker's. */
  readonly own?: Layer;
}

/** A place that calls through a breaker. Its settings follow the breaker's as they change. */
export class Site {
  private basis: Layer | undefined = undefined;
  private resolved: CallSettings | undefined = undefined;

  constructor(
    readonly engine: Engine,
    private readonly options: SiteOptions = {},
  ) {}

  get settings(): CallSettings {
    if (this.basis !== this.engine.options) {
      this.basis = this.engine.options;
      this.resolved = resolveCall(merge(this.options.builtIn, this.basis, this.options.own));
    }
    return this.resolved!;
  }
}
