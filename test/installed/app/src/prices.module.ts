import { Controller, Get, Injectable, Module, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { CircuitBreakerModule } from 'nestjs-firebreak';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { PricesApi, PricesService } from './prices.service.js';

/** A dependency on loopback, and its client. */
@Injectable()
export class LoopbackApi implements PricesApi, OnModuleInit, OnModuleDestroy {
  status = 200;
  calls = 0;
  private readonly server = createServer((_request, response) => {
    this.calls++;
    response.writeHead(this.status).end('42');
  });

  async fetch(signal?: AbortSignal): Promise<number> {
    const response = await fetch(`http://127.0.0.1:${(this.server.address() as AddressInfo).port}`, { signal });
    const text = await response.text();
    if (!response.ok) throw Object.assign(new Error('The dependency failed.'), { response });
    return Number(text);
  }

  async onModuleInit(): Promise<void> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
  }

  onModuleDestroy(): void {
    this.server.close().closeAllConnections();
  }
}

@Controller('prices')
export class PricesController {
  constructor(private readonly prices: PricesService) {}

  @Get('exact')
  exact() {
    return this.prices.exact();
  }

  @Get('estimate')
  estimate() {
    return this.prices.estimate();
  }

  @Get('label')
  label() {
    return this.prices.label();
  }
}

@Module({
  imports: [
    CircuitBreakerModule.forRoot({
      breakers: { prices: { trip: { consecutiveFailures: 3 }, openFor: '1m', recovery: 'immediate', critical: true } },
    }),
  ],
  controllers: [PricesController],
  providers: [PricesService, LoopbackApi, { provide: PricesApi, useExisting: LoopbackApi }],
})
export class PricesModule {}
