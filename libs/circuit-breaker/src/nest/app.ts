import type { BeforeApplicationShutdown, OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { CircuitBreakerRegistry } from '../registry/registry.js';
import { startUp } from '../registry/start-up.js';
import { processWide } from '../errors/brand.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { Problems } from '../config/problems.js';
import { parseRules } from '../config/rules.js';
import { adoptInstances, declareUsers, providersOf } from './discovery.js';
import { FEATURE, OPTIONS, PREPARE } from './tokens.js';

const apps = processWide('apps', () => ({
  byModules: new WeakMap<ModulesContainer, App>(),
  /** Held weakly, because a testing module that was only compiled is seldom closed. */
  open: new Set<WeakRef<App>>(),
  initialised: new Set<App>(),
}));

/** The library's part of one Nest app. */
export class App implements OnModuleInit, BeforeApplicationShutdown, OnApplicationShutdown {
  readonly registry = new CircuitBreakerRegistry();
  private readonly self = new WeakRef(this);
  private readonly features = new Set<object>();
  private failure: unknown = undefined;

  private constructor(readonly modules: ModulesContainer) {
    this.registry.catalog.isStarting = true;
    apps.byModules.set(modules, this);
    apps.open.add(this.self);
  }

  /**
   * The app that these modules make up, or `undefined` if it lacks the module. It does not wait for injection, so a
   * call made in another provider's factory is protected too.
   */
  static of(modules: ModulesContainer): App | undefined {
    const known = apps.byModules.get(modules);
    if (known !== undefined) return known;
    const options = providersOf(modules, OPTIONS);
    const preparations = providersOf(modules, PREPARE);
    if (options.length + preparations.length === 0) return undefined;
    if (options.length > 1) {
      throw new CircuitBreakerSetupError(
        'CircuitBreakerModule.forRoot() is imported twice. Use forFeature() in other modules.',
      );
    }
    const app = new App(modules);
    // Nest 10 starts even a global module by its distance, and the hooks of deeper modules need the app initialised.
    for (const { host } of [...options, ...preparations]) host!.distance = Infinity;
    for (const { instance } of preparations) (instance as (registry: CircuitBreakerRegistry) => void)(app.registry);
    adoptInstances(modules, app.registry);
    const [root] = options;
    if (root === undefined || !root.inject) app.start(root?.instance);
    return app;
  }

  static get initialised(): ReadonlySet<App> {
    return apps.initialised;
  }

  /** Every app that has not closed, the newest first. */
  static open(): App[] {
    for (const app of apps.open) if (app.deref() === undefined) apps.open.delete(app);
    return Array.from(apps.open, (app) => app.deref()!).reverse();
  }

  /** Applies the options, once. Throws every mistake in them and in the decorators that use them. */
  start(options: unknown = {}): this {
    const { runtime, catalog } = this.registry;
    if (this.failure !== undefined) throw this.failure;
    if (!catalog.isStarting) return this;
    try {
      startUp(runtime, catalog, options, (problems) => {
        for (const { instance } of providersOf(this.modules, FEATURE))
          this.declareFeature(instance as object, problems);
        declareUsers(this.modules, this.registry, problems);
      });
    } catch (error) {
      apps.open.delete(this.self);
      throw (this.failure = error);
    }
    return this;
  }

  /** For a module that is loaded lazily. Those that were there at the start are known already. */
  addFeature(feature: object): void {
    const problems = new Problems();
    this.declareFeature(feature, problems);
    problems.throwIfAny();
  }

  onModuleInit(): void {
    // Only now is it known what the factories made.
    const problems = new Problems();
    adoptInstances(this.modules, this.registry);
    declareUsers(this.modules, this.registry, problems);
    problems.throwIfAny();
    apps.initialised.add(this);
  }

  /** Gauges stop before the queues and connections that they read are closed. */
  beforeApplicationShutdown(): void {
    for (const core of this.registry.runtime.cores.values()) core.controls.stopReading();
  }

  async onApplicationShutdown(): Promise<void> {
    apps.initialised.delete(this);
    apps.open.delete(this.self);
    await this.registry.close();
  }

  private declareFeature(feature: object, problems: Problems): void {
    if (this.features.has(feature)) return;
    this.features.add(feature);
    if ('defaults' in feature) problems.add('forFeature() takes only breakers. Set defaults in forRoot().');
    const { breakers } = parseRules(feature, 'forFeature()', problems);
    for (const [name, options] of breakers) this.registry.catalog.define(name, options, problems);
  }
}
