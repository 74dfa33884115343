import { Injectable } from '@nestjs/common';
import { CircuitBreaker, Signal } from 'nestjs-firebreak';
import { Endpoints } from '../common/endpoints.js';
import { fetchJson } from '../common/fetch-json.js';

export interface Payment {
  id: string;
}

@Injectable()
export class PaymentsService {
  constructor(private readonly endpoints: Endpoints) {}

  /** A charge that failed or timed out may still have been made. With `idempotent: false` it is never sent again. */
  @CircuitBreaker('payments', { idempotent: false })
  async charge(amountCents: number, @Signal() signal?: AbortSignal): Promise<Payment> {
    return fetchJson(`${this.endpoints.payments}/charges`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ amountCents }),
      signal,
    });
  }
}
