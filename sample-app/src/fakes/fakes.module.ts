import { Global, Module } from '@nestjs/common';
import { Endpoints } from '../common/endpoints.js';
import { FakesController } from './fakes.controller.js';
import { Fakes } from './fakes.js';

/** The one module that a real shop would not have. */
@Global()
@Module({
  controllers: [FakesController],
  providers: [
    { provide: Fakes, useFactory: () => Fakes.start() },
    { provide: Endpoints, inject: [Fakes], useFactory: (fakes: Fakes) => fakes.endpoints },
  ],
  exports: [Endpoints],
})
export class FakesModule {}
