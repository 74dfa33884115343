import { HttpService } from '@nestjs/axios';
import { Injectable } from '@nestjs/common';
import { catchError, map, of, type Observable } from 'rxjs';
import { Endpoints } from '../common/endpoints.js';
import type { Product } from './product.js';

@Injectable()
export class RecommendationsService {
  constructor(
    private readonly http: HttpService,
    private readonly endpoints: Endpoints,
  ) {}

  /** Nothing here knows of a breaker: `CircuitBreakerHttpModule` protects the request, and aborts it when it times out. */
  forProduct(productId: string): Observable<Product[]> {
    return this.http
      .get<Product[]>(`${this.endpoints.recommendations}/recommendations`, { params: { productId } })
      .pipe(
        map((response) => response.data),
        // A page without recommendations is better than no page.
        catchError(() => of([])),
      );
  }
}
