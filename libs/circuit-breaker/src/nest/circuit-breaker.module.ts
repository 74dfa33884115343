import {
  ConfigurableModuleBuilder,
  Inject,
  Module,
  type ConfigurableModuleAsyncOptions,
  type DynamicModule,
  type ModuleMetadata,
  type NestModule,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
  type Type,
} from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import type { CircuitBreakerModuleOptions } from '../registry/start-up.js';
import type { Rules } from '../config/options.js';
import { Problems } from '../config/problems.js';
import { App } from './app.js';
import type { ErrorMapping } from './error-mapping.js';
import { breakerProvider, injectedNames, InjectedBreakersModule } from './inject-breaker.decorator.js';
import { missingModule } from './missing-module.js';
import { APP, FEATURE, OPTIONS, REGISTRY } from './tokens.js';

/** What `useClass` and `useExisting` of `forRootAsync()` name. */
export interface CircuitBreakerOptionsFactory {
  createCircuitBreakerOptions(): CircuitBreakerModuleOptions | Promise<CircuitBreakerModuleOptions>;
}

/** What `forRootAsync()` takes: `imports`, and `useFactory` with `inject`, `useClass` or `useExisting`. */
export type CircuitBreakerModuleAsyncOptions = ConfigurableModuleAsyncOptions<
  CircuitBreakerModuleOptions,
  'createCircuitBreakerOptions'
>;

const { ConfigurableModuleClass: OptionsModule } = new ConfigurableModuleBuilder<CircuitBreakerModuleOptions>({
  optionsInjectionToken: OPTIONS,
})
  .setFactoryMethodName('createCircuitBreakerOptions')
  .build();

const ERROR_MAPPING = 'circuit breaker error mapping';

@Module({})
class CircuitBreakerCoreModule implements NestModule {
  constructor(@Inject(ERROR_MAPPING) private readonly errorMapping: ErrorMapping | undefined) {}

  /** Nest's one hook between `main.ts` and the building of the routes. */
  configure(): void {
    this.errorMapping?.bindToRoutes();
  }
}

/**
 * Puts these providers, which give the started `App` under `appToken`, in a global module beside the registry.
 * Nest starts a global module first and stops it last. The outer module is not global, so that its hooks run at the
 * other end: when the boot has all but finished, and when the app begins to close.
 */
export function rootMetadata(
  appToken: string | symbol,
  { imports = [], providers = [], exports = [] }: ModuleMetadata,
): ModuleMetadata {
  const core: DynamicModule = {
    module: CircuitBreakerCoreModule,
    global: true,
    imports: [...imports, InjectedBreakersModule],
    providers: [
      ...providers,
      // This lists the app before its options arrive, so that its values and factories can find it.
      { provide: 'circuit breaker listing', inject: [ModulesContainer], useFactory: (modules) => void App.of(modules) },
      {
        provide: ERROR_MAPPING,
        inject: [appToken, ApplicationConfig, HttpAdapterHost],
        useFactory: (app: App, config: ApplicationConfig, http: HttpAdapterHost) => app.addErrorMapping(config, http),
      },
      { provide: REGISTRY, inject: [appToken], useFactory: ({ registry }: App) => registry },
    ],
    exports: [...exports, appToken, REGISTRY],
  };
  const useFactory = async (app: App): Promise<OnApplicationBootstrap & OnModuleDestroy> => {
    // A hook would be too late: a hybrid app can take messages before any has run.
    await app.registry.runtime.fleet?.catchUp();
    return {
      onApplicationBootstrap: () => app.finishBoot(),
      onModuleDestroy: () => app.registry.runtime.beginClosing(),
    };
  };
  return { imports: [core], providers: [{ provide: 'circuit breaker hooks', inject: [appToken], useFactory }] };
}

/** Registers an app's breakers. Import it once, with `forRoot()` or `forRootAsync()`: it is global. */
@Module({})
export class CircuitBreakerModule {
  /** Every mistake in the options, and in the decorators that use them, fails the boot in one error. */
  static forRoot(options: CircuitBreakerModuleOptions = {}): DynamicModule {
    return withOptions(this, { providers: [{ provide: OPTIONS, useValue: options }] });
  }

  /** Like `forRoot()`, with options from a factory, such as one that reads `ConfigService`. */
  static forRootAsync(options: CircuitBreakerModuleAsyncOptions): DynamicModule {
    return withOptions(this, OptionsModule.registerAsync(options));
  }

  /**
   * Adds breakers from a feature module. They are visible to the whole app, so a name defined twice fails at boot.
   * A lazily loaded module imports it, with or without breakers, in order to use `@InjectBreaker()`.
   */
  static forFeature(feature: Pick<Rules, 'breakers'> = {}): DynamicModule {
    const withFeature = Symbol('registry with the feature');
    const names = new Set([...Object.keys(feature?.breakers ?? {}), ...injectedNames]);
    const breakers = Array.from(names, (name) => breakerProvider(name, withFeature));
    return {
      module: this,
      providers: [
        { provide: FEATURE, useValue: { ...feature } },
        {
          provide: withFeature,
          inject: [ModulesContainer, FEATURE, { token: REGISTRY, optional: true }],
          useFactory(modules: ModulesContainer, own: object): CircuitBreakerRegistry {
            const app = App.of(modules);
            if (app === undefined) throw missingModule('CircuitBreakerModule.forFeature()');
            const problems = new Problems();
            app.addFeature(own, problems);
            problems.throwIfAny();
            return app.registry;
          },
        },
        ...breakers,
      ],
      exports: breakers,
    };
  }
}

function withOptions(module: Type, { imports, providers = [] }: ModuleMetadata): DynamicModule {
  const useFactory = (modules: ModulesContainer, options: unknown): App => App.of(modules)!.start(options);
  const app = { provide: APP, inject: [ModulesContainer, OPTIONS], useFactory };
  return { module, ...rootMetadata(APP, { imports, providers: [...providers, app] }) };
}
