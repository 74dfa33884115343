import { Injectable, ServiceUnavailableException } from '@nestjs/common';
import { CircuitBreaker, CircuitOpenError, Fallback, Signal } from 'nestjs-firebreak';
import { Endpoints } from '../common/endpoints.js';
import { fetchJson } from '../common/fetch-json.js';

export interface Quote {
  priceCents: number;
}

@Injectable()
export class ShippingService {
  constructor(private readonly endpoints: Endpoints) {}

  /** Asking for a price changes nothing, so a failed attempt is safe to retry. */
  @CircuitBreaker('shippingQuotes')
  @Fallback()
  async quote(postcode: string, @Signal() signal?: AbortSignal): Promise<Quote> {
    return fetchJson(`${this.endpoints.shipping}/quote?${new URLSearchParams({ postcode })}`, { signal });
  }

  /** A guessed price would be wrong, so this fallback only chooses the error. */
  quoteFallback(error: unknown): never {
    // It is a 503 already, and carries Retry-After.
    if (error instanceof CircuitOpenError) throw error;
    throw new ServiceUnavailableException('Shipping cannot be priced right now.', { cause: error });
  }
}
