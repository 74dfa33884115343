import type { OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { Problems } from '../config/problems.js';
import { parseRules } from '../config/rules.js';
import { processWide } from '../errors/brand.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { CircuitBreakerRegistry } from '../registry/registry.js';
import { startUp } from '../registry/start-up.js';
import { ErrorMapping } from './error-mapping.js';
import { classesOf, declareUsers, providersOf, suppliedInstances } from './explorer.js';
import { warnOfMisspeltNames } from './misspelt-names.js';
import { openApps } from './open-apps.js';
import { FEATURE, OPTIONS, PREPARE } from './tokens.js';

const apps = processWide('apps', () => new WeakMap<ModulesContainer, App>());

/** The library's part of one Nest app. */
export class App implements OnModuleInit, OnApplicationShutdown {
  readonly registry = new CircuitBreakerRegistry();
  private readonly listing = openApps.add(this.registry, () => suppliedInstances(this.modules));
  private mapErrors = true;
  private errorMapping: Promise<ErrorMapping> | undefined = undefined;
  private readonly features = new Set<object>();
  private failure: unknown = undefined;

  private constructor(readonly modules: ModulesContainer) {
    this.registry.catalog.isStarting = true;
    this.registry.catalog.awaitsBootstrap = true;
    apps.set(modules, this);
  }

  /**
   * The app that these modules make up, or `undefined` if it lacks the module. It does not wait for injection, so a
   * call made in another provider's factory is protected too.
   */
  static of(modules: ModulesContainer): App | undefined {
    const known = apps.get(modules);
    if (known !== undefined) return known;
    const [root, second] = providersOf(modules, OPTIONS);
    const preparations = providersOf(modules, PREPARE);
    if (root === undefined && preparations.length === 0) return undefined;
    if (second !== undefined) {
      throw new CircuitBreakerSetupError(
        'CircuitBreakerModule.forRoot() is imported twice. Use forFeature() in other modules.',
      );
    }
    const app = new App(modules);
    for (const { instance } of preparations) (instance as (registry: CircuitBreakerRegistry) => void)(app.registry);
    return root?.inject ? app : app.start(root?.instance);
  }

  /** Applies the options, once. Throws every mistake in them and in the decorators that use them. */
  start(options: unknown = {}): this {
    const { runtime, catalog } = this.registry;
    if (this.failure !== undefined) throw this.failure;
    if (!catalog.isStarting) return this;
    try {
      this.mapErrors = startUp(runtime, catalog, options, (problems) => {
        for (const { instance } of providersOf(this.modules, FEATURE)) this.addFeature(instance as object, problems);
        declareUsers(this.modules, this.registry, problems);
      }).mapErrors;
    } catch (error) {
      openApps.remove(this.listing);
      throw (this.failure = error);
    }
    return this;
  }

  /** Defines the breakers of a `forFeature()`, once. */
  addFeature(feature: object, problems: Problems): void {
    if (this.features.has(feature)) return;
    this.features.add(feature);
    if ('defaults' in feature) problems.add('forFeature() takes only breakers. Set defaults in forRoot().');
    const { breakers } = parseRules(feature, 'forFeature()', problems);
    for (const [name, options] of breakers) this.registry.catalog.define(name, options, problems);
  }

  /** Adds the filters for our errors, once, unless the options say not to. */
  async addErrorMapping(config: ApplicationConfig, http: HttpAdapterHost): Promise<ErrorMapping | undefined> {
    if (!this.mapErrors) return undefined;
    const { modules, registry } = this;
    return (this.errorMapping ??= new ErrorMapping(
      modules,
      registry.runtime.log,
      config,
      http,
    ).bindToMessageHandlers());
  }

  async onModuleInit(): Promise<void> {
    // The classes of what the factories made are known only now.
    const problems = new Problems();
    declareUsers(this.modules, this.registry, problems);
    if (problems.found.length > 0) await this.onApplicationShutdown();
    problems.throwIfAny();
    openApps.initialise(this.listing);
  }

  /** Called from the outer module, whose hook comes as late in the boot as Nest allows. */
  finishBoot(): void {
    if (this.registry.catalog.awaitsBootstrap) warnOfMisspeltNames(this.registry, classesOf(this.modules));
    this.registry.catalog.awaitsBootstrap = false;
    openApps.running.add(this.listing);
  }

  async onApplicationShutdown(): Promise<void> {
    openApps.remove(this.listing);
    await this.registry.close();
  }
}
