import { Controller, Get, NotFoundException, Param } from '@nestjs/common';
import { CircuitBreakerRegistry, type BreakerSnapshot, type CircuitState } from 'nestjs-firebreak';

/** Unlike /health, a snapshot names a pool's instances. In production, put these routes behind a guard. */
@Controller('status')
export class StatusController {
  constructor(private readonly registry: CircuitBreakerRegistry) {}

  @Get()
  states(): Record<string, CircuitState> {
    return Object.fromEntries(this.registry.list().map(({ name, state }) => [name, state]));
  }

  @Get(':name')
  snapshot(@Param('name') name: string): BreakerSnapshot {
    if (!this.registry.has(name)) throw new NotFoundException('There is no such breaker. GET /status lists them.');
    return this.registry.get(name).snapshot();
  }
}
