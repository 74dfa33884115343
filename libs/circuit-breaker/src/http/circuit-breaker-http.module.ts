import {
  ConfigurableModuleBuilder,
  forwardRef,
  Global,
  Inject,
  Module,
  Optional,
  type ConfigurableModuleAsyncOptions,
  type DynamicModule,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { flag } from '../config/values.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { providersOf } from '../nest/explorer.js';
import { missingModule } from '../nest/missing-module.js';
import { PREPARE, REGISTRY } from '../nest/tokens.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { isHttpService } from './axios-instances.js';
import { CircuitBreakerHttp } from './circuit-breaker-http.js';
import { reserveGlobalFetch } from './global-fetch.js';
import { keepersOf } from './kept-axios-ref.js';
import { LastHook, LastHookModule } from './last-hook.js';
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
  return new CircuitBreakerHttp(new Router(registry.catalog, options), registry.runtime);
}

/** Protects every `HttpService` of the app until it closes, and provides `CircuitBreakerHttp`. It is global. */
@Global()
@Module({
  imports: [LastHookModule],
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
    @Inject(LastHook) private readonly lastHook: LastHook,
    // Without it, the boot fails in `createHttp`, which says what to import.
    @Optional() @Inject(REGISTRY) private readonly registry: CircuitBreakerRegistry,
  ) {
    // A testing module that is only compiled runs no hooks.
    this.protectServices();
  }

  /** A faulty option, or a breaker that does not exist, fails the boot. */
  static forRoot(options: HttpOptions = {}): DynamicModule {
    // Nest resolves a forward reference before it makes any provider, such as an SDK that keeps the global `fetch`.
    const reserve = (): unknown => {
      reserveGlobalFetch();
      return LastHookModule;
    };
    const imports = flag.safeParse(options?.globalFetch).data ? [forwardRef(reserve)] : [];
    return { module: this, imports, providers: [{ provide: OPTIONS, useValue: options }] };
  }

  /** Like `forRoot()`, with options from a factory, such as one that reads `ConfigService`. */
  static forRootAsync(options: HttpAsyncOptions): DynamicModule {
    const { imports, providers } = OptionsModule.registerAsync(options);
    return { module: this, imports, providers };
  }

  /** Protects the services that were still waiting for their options when this module was made. */
  onModuleInit(): void {
    this.protectServices();
    this.warnOfKeptInstances();
  }

  onApplicationShutdown(): void {
    this.lastHook.afterShutdown(() => this.http.letGo());
  }

  private warnOfKeptInstances(): void {
    const keepers = [...this.http.instances.shared].flatMap((each) => keepersOf(this.modules, ...each));
    for (const name of new Set(keepers)) {
      this.registry.runtime.log.write(
        'warn',
        `${name} keeps an axios instance that is shared beyond this app, so its requests through it are not protected. ` +
          'Inject CircuitBreakerHttp, and read http.protect(httpService).axiosRef.',
      );
    }
  }

  private protectServices(): void {
    for (const { providers } of this.modules.values()) {
      for (const { instance } of providers.values()) {
        if (isHttpService(instance)) this.http.instances.protectService(instance);
      }
    }
  }
}
