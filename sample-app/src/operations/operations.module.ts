import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { CircuitBreakerHealthIndicator } from 'nestjs-firebreak/terminus';
import { HealthController } from './health.controller.js';
import { StatusController } from './status.controller.js';

@Module({
  imports: [TerminusModule],
  controllers: [HealthController, StatusController],
  providers: [CircuitBreakerHealthIndicator],
})
export class OperationsModule {}
