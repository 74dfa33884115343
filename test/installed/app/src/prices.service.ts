import { Injectable } from '@nestjs/common';
import { CircuitBreaker, Fallback, Signal } from 'nestjs-firebreak';
import { from, map, Observable, of } from 'rxjs';

/** The service that the app's tests protect. */
export abstract class PricesApi {
  abstract fetch(signal?: AbortSignal): Promise<number>;
}

@Injectable()
export class PricesService {
  constructor(private readonly api: PricesApi) {}

  @CircuitBreaker('prices')
  async exact(@Signal() signal?: AbortSignal): Promise<number> {
    return this.api.fetch(signal);
  }

  @CircuitBreaker('prices')
  @Fallback()
  async estimate(): Promise<number> {
    return this.api.fetch();
  }

  estimateFallback(): number {
    return 40;
  }

  @CircuitBreaker('prices')
  @Fallback(() => of('unknown'))
  label(): Observable<string> {
    return from(this.api.fetch()).pipe(map((price) => `${price} euros`));
  }
}
