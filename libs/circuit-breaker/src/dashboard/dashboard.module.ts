import { Inject, Module, Optional, type DynamicModule, type NestModule, type Type } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { missingModule } from '../nest/missing-module.js';
import { REGISTRY } from '../nest/tokens.js';
import { Board } from './board.js';
import { controllerFor, matchTrailingSlashOnFastify } from './dashboard.controller.js';
import { OWNER, SETTINGS, settingsFrom, type DashboardOptions } from './options.js';
import { Viewers } from './viewers.js';

const CONTROLLER = Symbol('dashboard controller');

/** Serves a live page of the app's breakers, with a JSON API and an event stream behind it. */
@Module({})
export class CircuitBreakerDashboardModule implements NestModule {
  constructor(
    @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
    @Optional() @Inject(CONTROLLER) private readonly controller: Type,
  ) {
    if (controller === undefined)
      throw new CircuitBreakerSetupError(`Import the dashboard with ${OWNER}, and give it guards.`);
  }

  /** Throws unless it is given `guards`, or `public: true`. */
  static forRoot(options: DashboardOptions): DynamicModule {
    const settings = settingsFrom(options);
    const controller = controllerFor(settings);
    return {
      module: this,
      imports: settings.imports,
      controllers: [controller],
      providers: [
        { provide: SETTINGS, useValue: settings },
        { provide: CONTROLLER, useValue: controller },
        {
          provide: Board,
          inject: [{ token: REGISTRY, optional: true }],
          useFactory(registry: CircuitBreakerRegistry | undefined): Board {
            if (registry === undefined) throw missingModule(OWNER);
            return new Board(registry, settings.controls);
          },
        },
        Viewers,
      ],
    };
  }

  /** Called by Nest once the HTTP adapter is known, and before it reads the routes. */
  configure(): void {
    if (this.adapterHost.httpAdapter.getType() === 'fastify') matchTrailingSlashOnFastify(this.controller);
  }
}
