import type { Observable } from 'rxjs';
import { brand } from '../errors/brand.js';
import type { BreakerOptions, Rules } from '../config/options.js';
import { Problems } from '../config/problems.js';
import { parseBreaker, parseRules } from '../config/rules.js';
import { setRegistryRef } from './attachments.js';
import { Breaker } from './breaker.js';
import { Catalog } from './catalog.js';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitBreakerEvent } from '../metrics/events.js';
import { Runtime } from '../breaker/runtime.js';
import { CallConfig } from '../breaker/call-config.js';
import { startUp, type CircuitBreakerModuleOptions } from './start-up.js';

/** All the breakers of one app. Inject it anywhere, or make one with `new` for code that runs outside Nest. */
export class CircuitBreakerRegistry {
  /** @internal */
  readonly runtime = new Runtime();
  /** @internal */
  readonly catalog = new Catalog(this.runtime);
  /** Every state change, outcome, refusal, retry and fallback. A listener that throws is logged and stays subscribed. */
  readonly events$: Observable<CircuitBreakerEvent> = this.runtime.events$;

  private readonly handles = new WeakMap<BreakerCore, Breaker>();

  constructor(options?: CircuitBreakerModuleOptions) {
    if (options !== undefined) startUp(this.runtime, this.catalog, options);
  }

  /** Throws for an unknown name, suggesting the nearest. */
  get(name: string): Breaker {
    const core = this.catalog.core(name);
    let breaker = this.handles.get(core);
    if (breaker === undefined) this.handles.set(core, (breaker = new Breaker(this.runtime, new CallConfig(core))));
    return breaker;
  }

  /** Whether a breaker has this name. */
  has(name: string): boolean {
    return this.runtime.cores.has(name);
  }

  /** Every breaker, also those that decorators made. */
  list(): Breaker[] {
    return Array.from(this.runtime.cores.keys(), (name) => this.get(name));
  }

  /** Adds a breaker while the app runs. It inherits `defaults`. Throws if other code has defined the name. */
  register(name: string, options: BreakerOptions = {}): Breaker {
    const problems = new Problems();
    const layer = parseBreaker(name, options, problems);
    // While the app starts, the catalog takes a breaker on trust.
    if (this.catalog.isStarting) problems.throwIfAny();
    this.catalog.define(name, layer, problems);
    problems.throwIfAny();
    return this.get(name);
  }

  /** Changes the given options of one breaker, keeping its state and its calls in flight. Throws if they are faulty. */
  update(name: string, options: BreakerOptions): Breaker {
    const breaker = this.get(name);
    const problems = new Problems();
    this.catalog.update(name, parseBreaker(name, options, problems), problems);
    problems.throwIfAny();
    return breaker;
  }

  /**
   * Replaces the module's `defaults`, its `breakers` or both; new `breakers` also undo earlier updates. States,
   * overrides and calls in flight are kept. If anything is faulty it throws and changes nothing.
   */
  reconfigure(rules: Rules): void {
    const problems = new Problems();
    const parsed = parseRules(rules, 'reconfigure()', problems);
    const { layers } = this.catalog.book;
    const module = {
      defaults: rules?.defaults === undefined ? layers.module.defaults : parsed.defaults,
      breakers: rules?.breakers === undefined ? layers.module.breakers : parsed.breakers,
    };
    const updates = rules?.breakers === undefined ? layers.updates : new Map();
    const changed = { ...layers, module, updates };
    for (const { text } of this.catalog.problemsWith(changed)) problems.add(text);
    problems.throwIfAny();
    this.catalog.commit(changed);
  }

  /** Makes the decorated methods of an instance that was made with `new` use this registry. */
  attach<Instance extends object>(instance: Instance): Instance {
    setRegistryRef(instance, this);
    return instance;
  }

  /** Stops gauges, reloads, retries and sharing. Calls in flight finish. A Nest app does this when it closes. */
  close(): Promise<void> {
    return this.runtime.close();
  }
}

brand(CircuitBreakerRegistry, 'CircuitBreakerRegistry');
