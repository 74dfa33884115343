import { z } from 'zod';
import type { BreakerCore } from '../breaker/breaker-core.js';
import { STATES } from '../registry/metric-definitions.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import type { CircuitState } from '../errors/circuit-state.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import { parseOrThrow } from '../config/problems.js';
import { group } from '../config/schema.js';
import { duration, share } from '../config/values.js';
import { toKey } from '../config/key.js';
import { drawFault, errorMaker, InjectedFaultError, Injection } from './faults.js';
import type { ErrorFaultOptions, LatencyFaultOptions } from './faults.js';
import { stage, type StateOptions } from './states.js';

const stateSchema = z.object({ state: z.enum(STATES, `expected one of: ${STATES.join(', ')}`) });
const stateOptionsSchema = group({ key: z.unknown(), openFor: duration() });
const faultShape = { key: z.unknown(), share: share({ allowZero: true }) };
const errorSchema = group({ ...faultShape, error: z.unknown() });
const latencySchema = group(faultShape).extend({ delay: duration({ allowZero: true }) });

/**
 * Puts breakers into states and injects faults. Get it from a module that imports `CircuitBreakerTestingModule`, or
 * make one with `new` for any registry.
 */
export class CircuitBreakerTester {
  private readonly injections = new Map<BreakerCore, Set<Injection>>();

  constructor(private readonly registry: CircuitBreakerRegistry) {}

  /** From there the breaker moves on as usual: an open one turns half-open, and a probe that passes ends that. */
  setState(name: string, state: CircuitState, options: StateOptions = {}): void {
    const core = this.registry.catalog.core(name);
    const owner = `setState(${show(name)})`;
    parseOrThrow(stateSchema, { state }, owner);
    const { openFor } = parseOrThrow(stateOptionsSchema, options, owner);
    if (state === 'recovering' && core.settings.recovery === 'immediate') {
      throw new CircuitBreakerSetupError(`${owner}: with recovery: 'immediate' a breaker is never recovering.`);
    }

    const breaker = this.registry.get(name).forKey(options.key);
    if (state === 'forced-open') breaker.forceOpen();
    else if (state === 'forced-closed') breaker.forceClosed();
    else {
      breaker.reset();
      if (state !== 'closed') stage(core, breaker.key, state, openFor);
    }
    if (breaker.state !== state) {
      throw new CircuitBreakerSetupError(`${owner}: an override or a gauge holds the circuit ${breaker.state}.`);
    }
  }

  /** Fails attempts in place of their work, until the returned function or `heal()` is called. */
  injectErrors(name: string, options: ErrorFaultOptions = {}): () => void {
    const owner = `injectErrors(${show(name)})`;
    const { share = 1, key, error = () => new InjectedFaultError(name) } = parseOrThrow(errorSchema, options, owner);
    return this.inject(name, new Injection(share, toKey(key, owner), 0, errorMaker(error)));
  }

  /** Delays attempts before their work, until the returned function or `heal()` is called. */
  injectLatency(name: string, options: LatencyFaultOptions): () => void {
    const owner = `injectLatency(${show(name)})`;
    const { share = 1, key, delay } = parseOrThrow(latencySchema, options, owner);
    return this.inject(name, new Injection(share, toKey(key, owner), delay, undefined));
  }

  /** Ends the faults of one breaker, or of all. States stay, so that a test can watch the recovery. */
  heal(name?: string): void {
    if (name === undefined) for (const injections of this.injections.values()) injections.clear();
    else this.injections.get(this.registry.catalog.core(name))?.clear();
  }

  /** Ends all faults and closes all breakers, for an `afterEach`. Totals are kept. */
  reset(): void {
    this.heal();
    for (const breaker of this.registry.list()) breaker.reset();
  }

  private inject(name: string, injection: Injection): () => void {
    const core = this.registry.catalog.core(name);
    // Throws for a misspelt target, whose fault would never strike and so let a test pass.
    if (injection.key !== undefined) core.pool?.get(injection.key);
    const injections = this.injections.get(core) ?? new Set();
    this.injections.set(core, injections.add(injection));
    core.drawFault = (circuit) => drawFault(injections, circuit);
    return () => void injections.delete(injection);
  }
}
