import { Module, type DynamicModule } from '@nestjs/common';
import type { CircuitBreakerRegistry } from '../breaker/registry.js';
import { missingModule } from '../nest/home.js';
import { REGISTRY } from '../nest/tokens.js';
import { Board } from './board.js';
import { controllerFor } from './dashboard.controller.js';
import { OWNER, SETTINGS, settingsFrom, type DashboardOptions } from './options.js';
import { Viewers } from './viewers.js';

/** Serves a live page of the app's breakers, with a JSON API and an event stream behind it. */
@Module({})
export class CircuitBreakerDashboardModule {
  /** Throws unless it is given `guards`, or `public: true`. */
  static forRoot(options: DashboardOptions): DynamicModule {
    const settings = settingsFrom(options);
    return {
      module: this,
      imports: settings.imports,
      controllers: [controllerFor(settings)],
      providers: [
        { provide: SETTINGS, useValue: settings },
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
}
