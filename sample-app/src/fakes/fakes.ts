import type { OnApplicationShutdown } from '@nestjs/common';
import { randomUUID } from 'node:crypto';
import type { Product } from '../catalogue/product.js';
import type { Endpoints } from '../common/endpoints.js';
import { FakeServer } from './fake-server.js';

const PRODUCTS: Product[] = [
  { id: '1', name: 'Kettle', priceCents: 3500 },
  { id: '2', name: 'Teapot', priceCents: 2400 },
  { id: '3', name: 'Mug', priceCents: 900 },
];

/** Stand-ins for the services that a real shop would call. */
export class Fakes implements OnApplicationShutdown {
  readonly servers = {
    recommendations: new FakeServer((query) => PRODUCTS.filter(({ id }) => id !== query.get('productId'))),
    shipping: new FakeServer(() => ({ priceCents: 499 })),
    payments: new FakeServer(() => ({ id: randomUUID() })),
    'supplier-1': new FakeServer(() => PRODUCTS),
    'supplier-2': new FakeServer(() => PRODUCTS),
    'supplier-3': new FakeServer(() => PRODUCTS),
  };

  static async start(): Promise<Fakes> {
    const fakes = new Fakes();
    await Promise.all(Object.values(fakes.servers).map((server) => server.start()));
    return fakes;
  }

  get endpoints(): Endpoints {
    const { recommendations, shipping, payments, ...suppliers } = this.servers;
    return {
      recommendations: recommendations.url,
      shipping: shipping.url,
      payments: payments.url,
      suppliers: Object.values(suppliers).map(({ url }) => url),
    };
  }

  async onApplicationShutdown(): Promise<void> {
    await Promise.all(Object.values(this.servers).map((server) => server.stop()));
  }
}
