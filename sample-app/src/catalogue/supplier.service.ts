import { Injectable } from '@nestjs/common';
import { CircuitBreaker, Fallback, lastGood, Signal, Target } from 'nestjs-firebreak';
import { fetchJson } from '../common/fetch-json.js';
import type { Product } from './product.js';

@Injectable()
export class SupplierService {
  /**
   * Asks whichever instance the pool chooses. With all of them down, the last good catalogue is served.
   * One key is enough only because every customer gets the same catalogue.
   */
  @CircuitBreaker('supplier')
  @Fallback(lastGood({ key: () => 'catalogue', maxAge: '1h' }))
  async catalogue(@Target() instance?: string, @Signal() signal?: AbortSignal): Promise<Product[]> {
    return fetchJson(`${instance}/catalogue`, { signal });
  }
}
