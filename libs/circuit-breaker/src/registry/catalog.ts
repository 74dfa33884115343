import { isDeepStrictEqual } from 'node:util';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { unknownBreaker } from '../errors/wording.js';
import { breakerLabel, Problems, type Problem } from '../config/problems.js';
import { merge } from '../config/resolve.js';
import type { Layer } from '../config/schema.js';
import { BreakerCore } from '../breaker/breaker-core.js';
import { checkBreaker, Rulebook, type Layers, type Use } from './rulebook.js';
import type { Runtime } from '../breaker/runtime.js';

/** Keeps an app's breakers in step with its rulebook. A change with mistakes adds them to `problems` and is not applied. */
export class Catalog {
  readonly book = new Rulebook();
  /** For tests: an unknown name gives a breaker on the defaults. */
  isLenient = false;
  /** The app's options have yet to be applied. Until then breakers run on what is known, and checks wait. */
  isStarting = false;
  /** Nest has yet to finish the app's boot, which may still fail. */
  awaitsBootstrap = false;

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

  /** Shows `observer` each breaker once, whether it exists now or is created later. */
  forEachCore(observer: (core: BreakerCore) => void): void {
    this.observers.push(observer);
    const removed = [...this.removed.values()].flatMap((core) => core.deref() ?? []);
    for (const core of [...this.runtime.cores.values(), ...removed]) observer(core);
  }

  /** Defines a breaker that the module's options need not name. */
  add(name: string, options: Layer, problems: Problems): void {
    if (this.isStarting) this.book.added.set(name, options);
    else this.setEntry('added', name, options, problems);
  }

  /** Like `add`, for a name that must be new. */
  define(name: string, options: Layer, problems: Problems): void {
    if (this.book.added.has(name) || this.book.layers.module.breakers.has(name)) {
      problems.add(`${breakerLabel(name)} is defined twice. Keep one definition, or rename one.`);
    } else this.add(name, options, problems);
  }

  /** Changes the given options of one breaker. */
  update(name: string, options: Layer, problems: Problems): void {
    this.setEntry('updates', name, merge(this.book.layers.updates.get(name), options), problems);
  }

  /** Notes that some code depends on the breaker. */
  use(name: string, use: Use, problems: Problems): void {
    if (!this.isStarting) this.check(name, [use], this.book.layers, problems);
    if (this.isStarting || problems.found.length === 0) this.book.addUse(name, use);
  }

  /** What would be wrong under these layers, in every breaker and in the code that uses it. */
  problemsWith(layers: Layers): readonly Problem[] {
    const problems = new Problems();
    for (const name of this.namesUnder(layers)) this.check(name, this.book.usesOf(name), layers, problems);
    return problems.found;
  }

  /** Applies layers that have no problems. */
  commit(layers: Layers): void {
    const names = this.namesUnder(layers);
    this.book.layers = layers;
    for (const name of names) {
      if (this.isLenient || this.book.defines(name)) this.apply(name, this.book.optionsOf(name));
      else this.remove(name);
    }
    for (const [name, core] of this.removed) if (core.deref() === undefined) this.removed.delete(name);
  }

  /** Checks and changes one breaker without looking at any other, so the cost does not grow with their number. */
  private setEntry(layer: 'added' | 'updates', name: string, entry: Layer, problems: Problems): void {
    const { book } = this;
    const options = book.optionsOf(name, { ...book.layers, [layer]: new Map([[name, entry]]) });
    checkBreaker(name, options, book.usesOf(name), problems);
    if (problems.found.length > 0) return;
    book.layers[layer].set(name, entry);
    this.apply(name, options);
  }

  private check(name: string, uses: readonly Use[], layers: Layers, problems: Problems): void {
    const { book } = this;
    if (this.isLenient || book.defines(name, layers))
      return checkBreaker(name, book.optionsOf(name, layers), uses, problems);
    for (const { user } of uses) {
      if (book.defines(name)) problems.add(`${breakerLabel(name)} cannot be removed: ${user} uses it.`, ['breakers']);
      else problems.add(`${user}: ${unknownBreaker(name, book.names())}`);
    }
  }

  private namesUnder(layers: Layers): readonly string[] {
    return [...new Set([...this.runtime.cores.keys(), ...this.book.names(layers), ...this.book.uses.keys()])];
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
