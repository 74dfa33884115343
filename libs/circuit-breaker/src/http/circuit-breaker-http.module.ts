import {
  ConfigurableModuleBuilder,
  Global,
  Inject,
  Module,
  type ConfigurableModuleAsyncOptions,
  type DynamicModule,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { providersOf } from '../nest/explorer.js';
import { missingModule } from '../nest/missing-module.js';
import { PREPARE, REGISTRY } from '../nest/tokens.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import type { HttpService } from './axios-instances.js';
import { CircuitBreakerHttp } from './circuit-breaker-http.js';
import { OTHER_HOSTS, OWNER, type HttpOptions } from './options.js';
import { Router } from './router.js';

/** What `useClass` and `useExisting` of `forRootAsync()` name. */
export interface HttpOptionsFactory {
  createCircuitBreakerHttpOptions(): HttpOptions | Promise<HttpOptions>;
}

/** What `forRootAsync()` takes: `imports`, and `useFactory` with `inject`, `useClass` or `useExisting`. */
export type HttpAsyncOptions = ConfigurableModuleAsyncOptions<HttpOptions, 'createCircuitBreakerHttpOptions'>;

const OPTIONS = 'the options of CircuitBreakerHttpModule';

const { ConfigurableModuleClass: OptionsModule } = new ConfigurableModuleBuilder<HttpOptions>({
  optionsInjectionToken: OPTIONS,
})
  .setFactoryMethodName('createCircuitBreakerHttpOptions')
  .build();

function createHttp(modules: ModulesContainer, registry?: CircuitBreakerRegistry, options = {}): CircuitBreakerHttp {
  if (registry === undefined) throw missingModule(OWNER);
  if (providersOf(modules, CircuitBreakerHttp).length > 1) {
    throw new CircuitBreakerSetupError(`${OWNER} is imported twice. It is global: import it once, with all hosts.`);
  }
  return new CircuitBreakerHttp(new Router(registry.catalog, options));
}

/** It is known by its shape, so that an app without `@nestjs/axios` need not install it. */
function isHttpService(provider: unknown): provider is HttpService {
  if (!('axiosRef' in Object(Object.getPrototypeOf(Object(provider))))) return false;
  const { instance, axiosRef } = provider as Partial<HttpService> & { axiosRef: unknown };
  return instance?.interceptors !== undefined && instance === axiosRef;
}

/** Protects every `HttpService` of the app until it closes, and provides `CircuitBreakerHttp`. It is global. */
@Global()
@Module({
  providers: [
    { provide: PREPARE, useValue: ({ catalog }: CircuitBreakerRegistry) => catalog.book.keyed.add(OTHER_HOSTS) },
    {
      provide: CircuitBreakerHttp,
      inject: [ModulesContainer, { token: REGISTRY, optional: true }, { token: OPTIONS, optional: true }],
      useFactory: createHttp,
    },
  ],
  exports: [CircuitBreakerHttp],
})
export class CircuitBreakerHttpModule implements OnModuleInit, OnApplicationShutdown {
  constructor(
    @Inject(CircuitBreakerHttp) private readonly http: CircuitBreakerHttp,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
  ) {
    // A testing module that is only compiled runs no hooks.
    this.protectServices();
  }

  /** A faulty option, or a breaker that does not exist, fails the boot. */
  static forRoot(options: HttpOptions = {}): DynamicModule {
    return { module: this, providers: [{ provide: OPTIONS, useValue: options }] };
  }

  /** Like `forRoot()`, with options from a factory, such as one that reads `ConfigService`. */
  static forRootAsync(options: HttpAsyncOptions): DynamicModule {
    const { imports, providers } = OptionsModule.registerAsync(options);
    return { module: this, imports, providers };
  }

  /** Protects the services that were still waiting for their options when this module was made. */
  onModuleInit(): void {
    this.protectServices();
  }

  onApplicationShutdown(): void {
    this.http.instances.undo();
  }

  private protectServices(): void {
    for (const { providers } of this.modules.values()) {
      for (const { instance } of providers.values()) {
        if (isHttpService(instance)) this.http.instances.protectService(instance);
      }
    }
  }
}
