import { BadGatewayException, Catch, Logger, type ArgumentsHost } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { DependencyError } from './fetch-json.js';

/** A breaker passes a dependency's own errors through untouched, so the shop decides what its customers see. */
@Catch(DependencyError)
export class DependencyErrorFilter extends BaseExceptionFilter {
  private readonly logger = new Logger(DependencyErrorFilter.name);

  override catch(error: DependencyError, host: ArgumentsHost): void {
    this.logger.warn(error.message);
    super.catch(new BadGatewayException(), host);
  }
}
