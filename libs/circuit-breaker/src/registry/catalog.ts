import { isDeepStrictEqual } from 'node:util';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { unknownBreaker } from '../errors/wording.js';
import { breakerLabel, Problems, type Problem } from '../config/problems.js';
import type { Layer } from '../config/schema.js';
import { BreakerCore } from '../breaker/breaker-core.js';
import { checkBreaker, Rulebook, type Layers, type Use } from './rulebook.js';
import type { Runtime } from '../breaker/runtime.js';

/** Keeps an app's engines in step with its rulebook. Mistakes go to `problems`, and a change with any is not applied. */
export class Catalog {
  readonly book = new Rulebook();
  /** For tests: an unknown name gives a breaker on the defaults. */
  isLenient = false;
  /** The app's options have yet to be applied. Until then breakers run on what is known, and checks wait. */
  isStarting = false;

  private readonly observers: ((core: BreakerCore) => void)[] = [];
  /** Removed breakers, for as long as some code holds on to one. */
  private readonly removed = new Map<string, WeakRef<BreakerCore>>();

  constructor(private readonly runtime: Runtime) {}

  core(name: string): BreakerCore {
    const core = this.runtime.cores.get(name);
    if (core !== undefined) return core;
    if (this.isLenient || this.isStarting) return this.create(name, this.book.optionsOf(name));
    throw new CircuitBreakerSetupError(unknownBreaker(name, this.book.names()));
  }

  /** Shows `observer` each engine once: those there are, and those to come. */
  forEachCore(observer: (core: BreakerCore) => void): void {
    this.observers.push(observer);
    const removed = [...this.removed.values()].flatMap((core) => core.deref() ?? []);
    for (const core of [...this.runtime.cores.values(), ...removed]) observer(core);
  }

  /** Defines a breaker that the module's options need not name. */
  add(name: string, options: Layer, problems: Problems): void {
    if (this.isStarting) return void this.book.added.set(name, options);
    const merged = this.book.optionsOf(name, this.book.layers, options);
    checkBreaker(name, merged, this.book.usesOf(name), problems);
    if (problems.found.length > 0) return;
    this.book.added.set(name, options);
    this.apply(name, merged);
  }

  /** Like `add`, for a name that must be new. */
  define(name: string, options: Layer, problems: Problems): void {
    if (this.book.added.has(name) || this.book.layers.module.breakers.has(name)) {
      problems.add(`${breakerLabel(name)} is defined twice. Keep one definition, or rename one.`);
    } else this.add(name, options, problems);
  }

  /** Notes that some code depends on the breaker. */
  use(name: string, use: Use, problems: Problems): void {
    if (!this.isStarting) this.check(name, [use], this.book.layers, problems);
    if (this.isStarting || problems.found.length === 0) this.book.addUse(name, use);
  }

  /** Replaces the layers, unless there are problems. `names` may narrow which breakers that can affect. */
  change(layers: Layers, problems: Problems, names = this.namesUnder(layers)): void {
    for (const { text, path } of this.problemsWith(layers, names)) problems.add(text, path);
    if (problems.found.length === 0) this.commit(layers, names);
  }

  problemsWith(layers: Layers, names = this.namesUnder(layers)): readonly Problem[] {
    const problems = new Problems();
    for (const name of names) this.check(name, this.book.usesOf(name), layers, problems);
    return problems.found;
  }

  /** Applies layers that have no problems. */
  commit(layers: Layers, names = this.namesUnder(layers)): void {
    this.book.layers = layers;
    // A raised limit starts queued calls at once, and they should find the other breakers changed already.
    const hasQueue = (name: string): boolean => {
      const core = this.runtime.cores.get(name);
      return Boolean(core?.bulkhead?.queued || core?.rateLimit?.queued);
    };
    for (const name of [...names.filter((each) => !hasQueue(each)), ...names.filter(hasQueue)]) {
      if (this.isLenient || this.book.defines(name)) this.apply(name, this.book.optionsOf(name));
      else this.remove(name);
    }
    for (const [name, core] of this.removed) if (core.deref() === undefined) this.removed.delete(name);
  }

  private check(name: string, uses: readonly Use[], layers: Layers, problems: Problems): void {
    const { book } = this;
    if (this.isLenient || book.defines(name, layers))
      return checkBreaker(name, book.optionsOf(name, layers), uses, problems);
    for (const { user } of uses) {
      const text = book.defines(name)
        ? `${breakerLabel(name)} cannot be removed: ${user} uses it.`
        : `${user}: ${unknownBreaker(name, book.names())}`;
      problems.add(text, book.defines(name) ? ['breakers'] : []);
    }
  }

  private namesUnder(layers: Layers): readonly string[] {
    return [...new Set([...this.runtime.cores.keys(), ...this.book.names(layers), ...this.book.usedNames()])];
  }

  private apply(name: string, options: Layer): void {
    const core = this.runtime.cores.get(name);
    if (core === undefined) this.create(name, options);
    else if (!isDeepStrictEqual(core.options, options)) core.configure(options);
  }

  /** A breaker that comes back is the same one, or a `Breaker` that a service kept would miss every later change. */
  private create(name: string, options: Layer): BreakerCore {
    const kept = this.removed.get(name)?.deref();
    this.removed.delete(name);
    const core = kept ?? new BreakerCore(name, this.runtime, options);
    this.runtime.cores.set(name, core);
    if (kept === undefined) for (const observer of this.observers) observer(core);
    else kept.configure(options);
    this.runtime.fleet?.added(core.root);
    return core;
  }

  private remove(name: string): void {
    const core = this.runtime.cores.get(name);
    if (core === undefined) return;
    // Nobody could see or lift an override on a breaker that is no longer listed.
    core.controls.force(core.root, undefined, performance.now());
    this.runtime.cores.delete(name);
    this.removed.set(name, new WeakRef(core));
  }
}
