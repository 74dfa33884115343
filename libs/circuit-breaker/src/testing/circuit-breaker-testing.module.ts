import { Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { App } from '../nest/app.js';
import { rootMetadata } from '../nest/circuit-breaker.module.js';
import { APP, PREPARE, REGISTRY } from '../nest/tokens.js';
import { CircuitBreakerTester } from './circuit-breaker.tester.js';

const TESTED_APP = Symbol('tested app');

function prepare({ catalog, runtime }: CircuitBreakerRegistry): void {
  catalog.isLenient = true;
  runtime.skipBackoff = true;
}

/**
 * Makes decorated classes work in a spec: any breaker name exists, retries follow at once, and fallbacks run.
 * Beside `CircuitBreakerModule.forRoot()` or `forRootAsync()`, the app's own options apply.
 * It provides `CircuitBreakerTester`.
 */
@Module(
  rootMetadata(TESTED_APP, {
    providers: [
      { provide: PREPARE, useValue: prepare },
      {
        provide: TESTED_APP,
        // Where the app has its own root module, this waits for its options.
        inject: [ModulesContainer, { token: APP, optional: true }],
        useFactory: (modules: ModulesContainer) => App.of(modules),
      },
      {
        provide: CircuitBreakerTester,
        inject: [REGISTRY],
        useFactory: (registry: CircuitBreakerRegistry) => new CircuitBreakerTester(registry),
      },
    ],
    exports: [CircuitBreakerTester],
  }),
)
export class CircuitBreakerTestingModule {}
