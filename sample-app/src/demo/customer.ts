import type { ProductPage } from '../catalogue/products.controller.js';

/** What one customer met, in a few words. */
export interface Visit {
  page: string;
  checkout: string;
  health: string;
}

/** Looks at a product and buys it, over HTTP, and then asks the shop how it is. */
export async function visit(shop: string): Promise<Visit> {
  return { page: await viewPage(shop), checkout: await checkOut(shop), health: await askHealth(shop) };
}

async function viewPage(shop: string): Promise<string> {
  const response = await fetch(`${shop}/products/1`);
  const { recommendations = [] } = (await response.json()) as Partial<ProductPage>;
  return `${response.status}, ${recommendations.length} recommended`;
}

async function checkOut(shop: string): Promise<string> {
  const started = performance.now();
  const response = await fetch(`${shop}/checkout`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ productId: '1', postcode: '1011 AB' }),
  });
  await response.arrayBuffer();
  const answer = `${response.status} in ${Math.round(performance.now() - started)} ms`;
  const retryAfter = response.headers.get('retry-after');
  return retryAfter === null ? answer : `${answer}, Retry-After ${retryAfter}`;
}

async function askHealth(shop: string): Promise<string> {
  const response = await fetch(`${shop}/health`);
  const { details } = (await response.json()) as { details: { circuitBreakers: { status: string } } };
  return details.circuitBreakers.status;
}
