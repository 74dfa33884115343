import { HttpService } from '@nestjs/axios';
import { Injectable } from '@nestjs/common';
import { CircuitBreaker, Fallback, Signal } from 'nestjs-firebreak';
import { map, Observable, of } from 'rxjs';
import { Endpoints } from '../common/endpoints.js';
import type { Product } from './product.js';

@Injectable()
export class RecommendationsService {
  constructor(
    private readonly http: HttpService,
    private readonly endpoints: Endpoints,
  ) {}

  /** Callers leave `signal` out. The breaker fills it in, and aborts it when the attempt times out. */
  @CircuitBreaker('recommendations')
  @Fallback()
  forProduct(productId: string, @Signal() signal?: AbortSignal): Observable<Product[]> {
    return this.http
      .get<Product[]>(`${this.endpoints.recommendations}/recommendations`, { params: { productId }, signal })
      .pipe(map((response) => response.data));
  }

  /** A page without recommendations is better than no page. */
  forProductFallback(): Observable<Product[]> {
    return of([]);
  }
}
