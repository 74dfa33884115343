import { Module, StandardSchemaValidationPipe } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { CircuitBreakerModule } from 'nestjs-firebreak';
import { CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { breakerOptions, httpOptions } from './breakers.js';
import { CatalogueModule } from './catalogue/catalogue.module.js';
import { CheckoutModule } from './checkout/checkout.module.js';
import { DependencyErrorFilter } from './common/dependency-error.filter.js';
import { Endpoints } from './common/endpoints.js';
import { FakesModule } from './fakes/fakes.module.js';
import { OperationsModule } from './operations/operations.module.js';

@Module({
  imports: [
    CircuitBreakerModule.forRootAsync({ inject: [Endpoints], useFactory: breakerOptions }),
    CircuitBreakerHttpModule.forRootAsync({ inject: [Endpoints], useFactory: httpOptions }),
    CatalogueModule,
    CheckoutModule,
    OperationsModule,
    FakesModule,
  ],
  providers: [
    { provide: APP_PIPE, useValue: new StandardSchemaValidationPipe() },
    { provide: APP_FILTER, useClass: DependencyErrorFilter },
  ],
})
export class AppModule {}
