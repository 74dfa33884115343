import { Controller, Get, Inject, Res, VERSION_NEUTRAL, type Type } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { SkipCircuitBreaker } from '../nest/skip-circuit-breaker.decorator.js';
import type { PromRegistry } from './publish.js';

/** A class for each module, since a route's path is metadata on the class. */
export function scrapeController(path: string, registry: PromRegistry): Type {
  @Controller({ path, version: VERSION_NEUTRAL })
  @SkipCircuitBreaker()
  class CircuitBreakerMetricsController {
    constructor(@Inject(HttpAdapterHost) private readonly host: HttpAdapterHost) {}

    /** Answers by itself, so that an interceptor that wraps the app's answers cannot spoil the format. */
    @Get()
    async scrape(@Res() response: unknown): Promise<void> {
      const text = await registry.metrics();
      this.host.httpAdapter.setHeader(response, 'Content-Type', registry.contentType);
      // Fastify would send an empty body if the handler ended before an asynchronous hook.
      await this.host.httpAdapter.reply(response, text, 200);
    }
  }
  return CircuitBreakerMetricsController;
}
