import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { CircuitBreakerDashboardModule } from 'nestjs-firebreak/dashboard';
import { CircuitBreakerHealthIndicator } from 'nestjs-firebreak/terminus';
import { HealthController } from './health.controller.js';
import { HomeController } from './home.controller.js';
import { StatusController } from './status.controller.js';

@Module({
  imports: [
    TerminusModule,
    // The shop has no login and listens on loopback only. In production, give `guards` instead of `public`.
    CircuitBreakerDashboardModule.forRoot({ path: 'breakers', public: true, controls: true }),
  ],
  controllers: [HealthController, HomeController, StatusController],
  providers: [CircuitBreakerHealthIndicator],
})
export class OperationsModule {}
