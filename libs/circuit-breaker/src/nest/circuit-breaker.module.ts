import {
  ConfigurableModuleBuilder,
  Module,
  type ConfigurableModuleAsyncOptions,
  type DynamicModule,
  type ModuleMetadata,
  type Type,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import type { CircuitBreakerModuleOptions } from '../registry/start-up.js';
import type { Rules } from '../config/options.js';
import { App } from './app.js';
import { missingModule } from './home.js';
import { breakerProvider, InjectedBreakersModule } from './inject-breaker.decorator.js';
import { APP, FEATURE, OPTIONS, REGISTRY } from './tokens.js';
import { prepareTransports } from './transports.js';

const TRANSPORTS = Symbol('transports');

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

/** Adds the registry and the breakers to a global module, which provides the started `App` under `appToken`. */
export function rootMetadata(
  appToken: string | symbol,
  { imports = [], providers = [], exports = [] }: ModuleMetadata,
): ModuleMetadata {
  return {
    imports: [...imports, InjectedBreakersModule],
    providers: [
      ...providers,
      { provide: REGISTRY, inject: [appToken], useFactory: ({ registry }: App) => registry },
      { provide: TRANSPORTS, inject: [ModulesContainer], useFactory: prepareTransports },
    ],
    exports: [...exports, appToken, REGISTRY],
  };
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

  /** Adds breakers from a feature module. They are visible to the whole app, so a name defined twice fails at boot. */
  static forFeature(feature: Pick<Rules, 'breakers'>): DynamicModule {
    const withFeature = Symbol('registry with the feature');
    const breakers = Object.keys(feature?.breakers ?? {}).map((name) => breakerProvider(name, withFeature));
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
            app.addFeature(own);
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
  return { module, global: true, ...rootMetadata(APP, { imports, providers: [...providers, app] }) };
}
