import { Controller, Get, Module } from '@nestjs/common';
import { HealthCheck, HealthCheckService, HealthIndicatorService, TerminusModule } from '@nestjs/terminus';
import { CircuitBreakerHealthIndicator } from 'nestjs-firebreak/terminus';
import { deepEqual } from 'node:assert/strict';
import { test } from 'node:test';
import { LoopbackApi, PricesModule } from './prices.module.js';
import { serve, skip } from './serve.js';

@Controller('health')
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly breakers: CircuitBreakerHealthIndicator,
  ) {}

  @Get()
  @HealthCheck()
  check() {
    return this.health.check([() => this.breakers.isHealthy('circuitBreakers')]);
  }
}

@Module({
  imports: [PricesModule, TerminusModule],
  controllers: [HealthController],
  providers: [CircuitBreakerHealthIndicator],
})
class AppModule {}

test('/health follows a critical breaker through an outage', async (t) => {
  const { app, get } = await serve(t, AppModule);
  const api = app.get(LoopbackApi);
  const isTerminus11 = !('degraded' in new HealthIndicatorService().check('any'));
  async function health() {
    const { status, text } = await get('/health');
    const entry = JSON.parse(text).details.circuitBreakers;
    return [status, entry.status, entry.breakers.prices.state];
  }
  deepEqual(await health(), [200, 'up', 'closed']);

  api.status = 500;
  for (let call = 0; call < 3; call++) await get('/prices/exact');
  deepEqual(await health(), [503, 'down', 'open']);

  skip(t, 60_000);
  deepEqual(await health(), [200, isTerminus11 ? 'up' : 'degraded', 'half-open']);

  api.status = 200;
  await get('/prices/exact');
  deepEqual(await health(), [200, 'up', 'closed']);
});
